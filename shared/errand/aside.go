package errand

import (
	"errors"
	"fmt"
	"runtime/debug"
)

var errExited = errors.New("the goroutine was ended by runtime.Goexit")

// Aside calls do on a goroutine of its own, and waits for it. A panic there is the error.
//
// It is for a goroutine that is one of thousands and mostly waits, which would keep the stack that do needs.
func Aside(do func() error) error {
	done := make(chan error, 1)
	go func() {
		err := errExited
		defer func() {
			if panicked := recover(); panicked != nil {
				err = fmt.Errorf("panic: %v\n%s", panicked, debug.Stack())
			}
			done <- err
		}()
		err = do()
	}()
	return <-done
}
