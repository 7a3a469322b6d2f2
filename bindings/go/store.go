package triga

// #include <triga/triga.h>
import "C"

import (
	"context"
	"runtime/cgo"
	"time"
)

// A StoredModel is an entry of the store.
type StoredModel struct {
	Name      string
	State     string // "ready", "tokenizer-only", "unfinished" or "damaged"
	Problem   string // what is damaged
	Path      string // empty if it is unfinished or damaged
	SizeBytes int64
	Source    string    // "hf" or "localfs"
	Commit    string    // empty for "localfs"
	PulledAt  time.Time // zero if it is not known
	Runtime   string    // what runs it: "triga", or "qairt" for a bundle; empty if Path is
}

// PullOptions are the options of [Pull].
type PullOptions struct {
	LocalPath  string // a folder or a GGUF file to copy, in place of fetching
	OnProgress func(Progress)
}

// Pull fetches "owner/name[:TAG]" from the hub into the store. One that was cancelled or failed resumes.
func Pull(ctx context.Context, name string, options *PullOptions) (StoredModel, error) {
	if options == nil {
		options = &PullOptions{}
	}
	return watch(ctx, options.OnProgress, func(relay cgo.Handle) (StoredModel, error) {
		return fetch(goStoredModel, func(a *arena, model **C.triga_stored_model) C.triga_status {
			return C.triga_pull(a.text(name), a.text(options.LocalPath), relayCallback, a.relay(relay), model)
		})
	})
}

// ListModels returns what is in the store, sorted by name.
func ListModels() ([]StoredModel, error) {
	return fetch(goStoredModels, func(_ *arena, models **C.triga_stored_models) C.triga_status {
		return C.triga_list_models(models)
	})
}

// RemoveModel deletes a model from the store.
func RemoveModel(name string) error {
	return call(func(a *arena) C.triga_status { return C.triga_remove_model(a.text(name)) })
}

func goStoredModel(model *C.triga_stored_model) StoredModel {
	pulledAt, _ := time.Parse(time.RFC3339, goText(model.pulled_at)) // an unfinished pull has none
	return StoredModel{
		Name:      goText(model.name),
		State:     goText(model.state),
		Problem:   goText(model.problem),
		Path:      goText(model.path),
		SizeBytes: int64(model.size_bytes),
		Source:    goText(model.source),
		Commit:    goText(model.commit),
		PulledAt:  pulledAt,
		Runtime:   goText(model.runtime),
	}
}

func goStoredModels(list *C.triga_stored_models) []StoredModel {
	return goSlice(list.models, list.model_count, goStoredModel)
}
