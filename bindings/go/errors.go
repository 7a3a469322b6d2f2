package triga

// #include <triga/triga.h>
import "C"

// A Status is a kind of failure: errors.Is(err, triga.ErrNotFound). Later releases may add more.
type Status int32

// The kinds of failure.
const (
	ErrInvalidArgument Status = C.TRIGA_ERROR_INVALID_ARGUMENT // an option or a request that makes no sense
	ErrNotFound        Status = C.TRIGA_ERROR_NOT_FOUND        // a file, a model or a device that is not there
	ErrInvalidFile     Status = C.TRIGA_ERROR_INVALID_FILE     // damaged, or not what its name says
	ErrUnsupported     Status = C.TRIGA_ERROR_UNSUPPORTED      // well-formed, but not something that Triga runs
	ErrLimitExceeded   Status = C.TRIGA_ERROR_LIMIT_EXCEEDED   // past one of the limits in docs/limits.md
	ErrContextOverflow Status = C.TRIGA_ERROR_CONTEXT_OVERFLOW // a prompt that does not fit the model's context
	ErrNumeric         Status = C.TRIGA_ERROR_NUMERIC          // the model computed infinities or NaN
	ErrOutOfMemory     Status = C.TRIGA_ERROR_OUT_OF_MEMORY
	ErrIO              Status = C.TRIGA_ERROR_IO
	ErrNetwork         Status = C.TRIGA_ERROR_NETWORK
	ErrInternal        Status = C.TRIGA_ERROR_INTERNAL // a fault of Triga's own
	ErrDevice          Status = C.TRIGA_ERROR_DEVICE   // an accelerator that failed, or was lost
	ErrClosed          Status = C.TRIGA_ERROR_CLOSED   // a model or a stream that is not open

	ErrAlreadyInitialised Status = C.TRIGA_ERROR_ALREADY_INITIALISED // a choice that the process has made for good
)

// Error returns the status's name, such as "not_found".
func (s Status) Error() string {
	return C.GoString(C.triga_status_name(C.triga_status(s)))
}

// An Error is a failure, with a message that names its cause.
type Error struct {
	Status  Status
	Message string
}

func (e *Error) Error() string {
	return "triga: " + e.Message
}

// Unwrap returns the status.
func (e *Error) Unwrap() error {
	return e.Status
}
