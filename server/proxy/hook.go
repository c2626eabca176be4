package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/podnet"
	"github.com/kagenti/kagenti-webhook/server/proxy/relay"
)

// runHook runs in the app's container, so it reads no variable and no file.
func runHook(encoded string) error {
	call, err := config.DecodeCall(encoded)
	if err != nil {
		return fmt.Errorf("the hook is invalid: %w; %s", err, versionAdvice)
	}
	addresses, err := podnet.InterfaceAddresses()
	if err != nil {
		// A sandbox may forbid the list, and most apps listen on loopback too.
		fmt.Fprintln(os.Stderr, "kagenti-proxy:", err)
	}
	return relay.Caller{Addresses: addresses}.Hook(context.Background(), call)
}

// install puts this program where the app's containers can run it as a hook.
func install(path string) error {
	if path == "" {
		return fmt.Errorf("%s is not set; the webhook sets it in a Pod that has an HTTP hook", config.HookProgramVariable)
	}
	if err := copyProgram(path); err != nil {
		return fmt.Errorf("cannot copy the program for the app's hooks to %s: %w; its folder must be a writable volume", path, err)
	}
	return nil
}

// copyProgram renames a whole copy into place, since a program that is running cannot be written to.
func copyProgram(path string) error {
	ownPath, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.Open(ownPath)
	if err != nil {
		return err
	}
	defer program.Close()

	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, program)
	if err := errors.Join(err, draft.Chmod(0o555), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
