from formats.bundle_files import Draft


def write_inert_bundle(folder):
    """A QAIRT bundle whose load gets as far as the choice of the runtime."""
    draft = Draft()
    model = {"type": "BPE", "vocab": {"a": 0}, "merges": []}
    draft.files["tokenizer.json"] = {"model": model, "decoder": {"type": "Fuse"}}
    return draft.write(folder)


def names_runtime(message, source, path):
    """Whether it is the refusal of the runtime in `path`, which came from `source`."""
    return source in message and f'("{path}")' in message and "libQnnHtp.so" in message
