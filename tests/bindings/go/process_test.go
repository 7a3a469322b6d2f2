package tests

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"strings"
	"testing"

	"triga"
)

func settle(t *testing.T, change func(*triga.Settings)) triga.Settings {
	settings := triga.Settings{
		Home: t.TempDir(), HubHome: t.TempDir(), HubEndpoint: staged("HUB"), HubToken: staged("HUB_TOKEN"),
	}
	change(&settings)
	check(triga.Init(settings))
	t.Cleanup(func() { check(triga.Deinit()) })
	return settings
}

func TestTheStore(t *testing.T) {
	home := settle(t, func(*triga.Settings) {}).Home
	equal(t, must(triga.ListModels()), nil)

	ctx, cancel := context.WithCancel(background)
	cancelling := &triga.ModelOptions{OnProgress: func(triga.Progress) { cancel() }}
	equal(t, failure(triga.Load(ctx, "acme/tiny", cancelling)), context.Canceled)

	var last triga.Progress
	pulled := must(triga.Pull(background, "acme/tiny", &triga.PullOptions{OnProgress: func(p triga.Progress) { last = p }}))
	equal(t, last, triga.Progress{Name: "acme/tiny", Done: pulled.SizeBytes, Total: pulled.SizeBytes})
	holds(t, pulled.State == "ready" && pulled.Source == "hf" && len(pulled.Commit) == 40, pulled)
	holds(t, strings.HasPrefix(pulled.Path, home) && !pulled.PulledAt.IsZero(), pulled)

	copied := must(triga.Pull(background, "mine/tiny", &triga.PullOptions{LocalPath: staged("TINY")}))
	equal(t, copied.Source, "localfs")
	equal(t, copied.Runtime, "triga")
	equal(t, must(triga.ListModels()), []triga.StoredModel{pulled, copied})
	check(must(triga.Load(background, "mine/tiny", nil)).Close())

	check(triga.RemoveModel("acme/tiny"))
	equal(t, must(triga.ListModels()), []triga.StoredModel{copied})
	fails(t, triga.RemoveModel("acme/tiny"), triga.ErrNotFound, "acme/tiny")
}

func TestOfflineFetchesNothing(t *testing.T) {
	settle(t, func(s *triga.Settings) { s.Offline = true })
	err := failure(triga.Pull(background, "acme/tiny", nil))
	holds(t, err != nil && strings.Contains(strings.ToLower(err.Error()), "offline"), err)
}

func TestDeinitClosesModelsAndKeepsTheLog(t *testing.T) {
	log := logged(t)
	model := load(t, "TINY")
	check(triga.Deinit())
	fails(t, failure(model.Info()), triga.ErrClosed, "")
	load(t, "TINY")
	equal(t, strings.Count(log(), "DEBUG loaded "+staged("TINY")), 2)
}

func TestTheLogGoesToTheDefaultLoggerAtItsLevel(t *testing.T) {
	var lines strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&lines, nil)))
	check(must(triga.Load(background, staged("TINY"), &triga.ModelOptions{PowerMode: "burst"})).Close())
	holds(t, strings.Contains(lines.String(), `level=INFO msg="the power mode burst does nothing`), &lines)
	holds(t, !strings.Contains(lines.String(), "DEBUG"), &lines)
}

func TestTheLogsHandlerMayPanicOrCallBack(t *testing.T) {
	var refusal error
	onLog(t, func(slog.Record) {
		refusal = failure(triga.ListModels())
		panic("from the handler")
	})
	equal(t, len(must(load(t, "TINY").Generate(background, hello, greedy(2))).TokenIDs), 2)
	fails(t, refusal, triga.ErrInvalidArgument, "log")
}

func TestDevices(t *testing.T) {
	holds(t, strings.Count(triga.Version(), ".") == 2, triga.Version())
	cpu := must(triga.ResolveDevice("auto")).Devices
	holds(t, len(cpu) == 1 && cpu[0].ID == "CPU" && cpu[0].Kind == "cpu" && cpu[0].Description != "", cpu)
	equal(t, must(triga.ListDevices()).Devices[0], cpu[0])
	fails(t, failure(triga.ResolveDevice("npu")), triga.ErrNotFound, "cpu")
}

func TestVerifyingTheCPU(t *testing.T) {
	options := &triga.VerifyOptions{ModelOptions: triga.ModelOptions{Device: "cpu"}, Short: true}
	verdict := must(triga.Verify(background, staged("TINY"), options))
	var report struct{ Depth string }
	check(json.Unmarshal([]byte(verdict.JSON), &report))
	holds(t, verdict.OK && verdict.Faults == nil && report.Depth == "short", verdict)

	ctx, cancel := context.WithCancel(background)
	options.OnProgress = func(triga.Progress) { cancel() }
	equal(t, failure(triga.Verify(ctx, staged("TINY"), options)), context.Canceled)
}

func TestRuntimePath(t *testing.T) {
	if os.Getenv("TEST_ALONE") == "" {
		t.Skip("test_go.py runs it alone, as the choice is locked for good")
	}
	check(triga.SetQAIRTRuntimePath("/absent/runtime"))
	check(triga.Init(triga.Settings{}))
	check(triga.Deinit())
	fails(t, triga.SetQAIRTRuntimePath(""), triga.ErrAlreadyInitialised, "already initialised")

	stored := must(triga.Pull(background, "local/npu", &triga.PullOptions{LocalPath: staged("BUNDLE")}))
	equal(t, stored.Runtime, "qairt")
	refusal := failure(triga.Load(background, stored.Name, nil))
	fails(t, refusal, triga.ErrNotFound, `triga_set_qairt_runtime_path ("/absent/runtime")`)
}

func needNPU(t *testing.T) {
	if os.Getenv("GGML_BACKEND_PATH") == "" {
		t.Skip("test_go.py runs it alone, with the simulated NPU")
	}
}

func TestPowerMode(t *testing.T) {
	needNPU(t)
	options := &triga.ModelOptions{Device: "npu", PowerMode: "power_saver", SkipDeviceCheck: true}
	model := must(triga.Load(background, staged("TINY"), options))
	defer model.Close()
	npu := must(model.Info()).Devices[0]
	holds(t, npu.ID == "HTP0" && npu.Kind == "npu" && npu.PowerMode == "power_saver", npu)
	ranOn := must(model.Generate(background, hello, greedy(2))).RanOn
	holds(t, ranOn["HTP0"] > 0.5, ranOn)
}

func TestWrongNpu(t *testing.T) {
	needNPU(t)
	var last triga.Progress
	options := triga.ModelOptions{Device: "npu", OnProgress: func(p triga.Progress) { last = p }}
	verdict := must(triga.Verify(background, staged("TINY"), &triga.VerifyOptions{ModelOptions: options}))
	holds(t, !verdict.OK && len(verdict.Faults) == 1 && last.Name == "HTP0", verdict)
	fault := verdict.Faults[0]
	holds(t, fault.Device == "HTP0" && fault.Op == "swiglu" && strings.HasSuffix(fault.Node, "mlp.act"), fault)
	holds(t, fault.Kind == "wrong_result" && fault.Detail != "" && fault.Error > fault.Tolerance, fault)
}

// The refusal is logged on the model's own thread, which Go did not start.
func TestRefusingNpu(t *testing.T) {
	needNPU(t)
	model := must(triga.Load(background, staged("TINY"), &triga.ModelOptions{Device: "npu", SkipDeviceCheck: true}))
	defer model.Close()
	log := logged(t)
	must(model.Generate(background, make(triga.Tokens, 5), greedy(1)))
	holds(t, strings.Contains(log(), "INFO HTP0 refuses"), log())
}
