// Package triga runs language models on the device in front of you, through Triga's C API.
//
// Everything here may be used from several goroutines at once, except where [Stream] says otherwise. A call
// that its context ends returns that context's error, and any other failure is an [*Error]. Options may be
// nil, and their zero values are the defaults.
//
// The library is found by pkg-config. With the build tag nopkgconfig, CGO_CFLAGS and CGO_LDFLAGS say where
// it is.
package triga

/*
#cgo !nopkgconfig pkg-config: triga
#cgo nopkgconfig LDFLAGS: -ltriga
#include <triga/triga.h>
*/
import "C"

// Version returns the library's version, such as "0.1.0".
func Version() string {
	return C.GoString(C.triga_version())
}

// Settings stand in for environment variables. One that is left empty leaves its variable in effect.
type Settings struct {
	Home         string // TRIGA_HOME: the store and the device profiles
	PluginFolder string // TRIGA_PLUGIN_DIR
	HubEndpoint  string // HF_ENDPOINT
	HubToken     string // HF_TOKEN
	HubHome      string // HF_HOME, which is only read
	Certificates string // SSL_CERT_FILE, or for a folder SSL_CERT_DIR
	Offline      bool   // HF_HUB_OFFLINE
}

// SetQAIRTRuntimePath chooses Qualcomm's runtime for QAIRT bundles: an SDK's root, or a flat folder of its
// libraries. It wins over TRIGA_QAIRT_LIB and the installed runtime, and "" restores those. After [Init], or
// the first load of a bundle, it returns [ErrAlreadyInitialised], even after [Deinit].
func SetQAIRTRuntimePath(path string) error {
	return call(func(a *arena) C.triga_status { return C.triga_set_qairt_runtime_path(a.text(path)) })
}

// Init is needed only for settings, which replace those of an earlier call and hold for the whole process.
func Init(settings Settings) error {
	return call(func(a *arena) C.triga_status {
		return C.triga_init(&C.triga_settings{
			struct_size:   C.sizeof_triga_settings,
			home:          a.text(settings.Home),
			plugin_folder: a.text(settings.PluginFolder),
			hub_endpoint:  a.text(settings.HubEndpoint),
			hub_token:     a.text(settings.HubToken),
			hub_home:      a.text(settings.HubHome),
			certificates:  a.text(settings.Certificates),
			offline:       C.bool(settings.Offline),
		})
	})
}

// Deinit closes every model and stream, and forgets the settings. The package can be used again.
func Deinit() error {
	if err := call(func(*arena) C.triga_status { return C.triga_deinit() }); err != nil {
		return err
	}
	return routeLog()
}

// Ptr returns a pointer to value, for the options whose zero is a value of its own: Ptr(0.0).
func Ptr[T any](value T) *T {
	return &value
}
