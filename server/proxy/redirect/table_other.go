//go:build !linux

package redirect

import (
	"fmt"
	"runtime"
)

func writeTable(variables) error {
	return fmt.Errorf("%s has no nftables", runtime.GOOS)
}
