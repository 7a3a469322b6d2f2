import json

from support.programs import run


def verify(model, *args, env=None, timeout=300):
    """What `triga verify` prints under --json. Its exit status must agree with that."""
    done = run("verify", model, "--json", *args, env=env, timeout=timeout)
    assert done.returncode in (0, 3), done.stderr.decode(errors="replace")
    result = json.loads(done.stdout)
    assert result["ok"] == (done.returncode == 0)
    return result


def assert_clean(result):
    assert (result["faults"], result["ok"]) == ([], True), result
    for device in result["devices"]:
        assert device["nodes_tried"] > 0
        assert (device["output"] is None) == (result["depth"] == "short")


def the_fault(result):
    """The only one; and the rest of the model is right."""
    assert len(result["faults"]) == 1, result["faults"]
    (device,) = (device for device in result["devices"] if device["stage"] == result["faults"][0]["stage"])
    assert (result["ok"], device["unusable"]) == (False, None)
    if result["depth"] == "full":
        assert device["output"]["error"] <= device["output"]["tolerance"]
    return result["faults"][0]
