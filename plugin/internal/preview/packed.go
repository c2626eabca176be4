package preview

import (
	"bytes"
	"compress/flate"
	"io"
	"strings"
	"sync"
)

// packed is compressed text. The same text always gives the same bytes.
type packed string

// packers are reused, because each holds over a megabyte of tables.
var packers = sync.Pool{New: func() any {
	packer, _ := flate.NewWriter(nil, flate.BestSpeed) // The level is valid.
	return packer
}}

func pack(text []byte) packed {
	packer := packers.Get().(*flate.Writer)
	defer packers.Put(packer)

	var compressed bytes.Buffer
	packer.Reset(&compressed)
	// Writing to a Buffer cannot fail.
	_, _ = packer.Write(text)
	_ = packer.Close()
	return packed(compressed.String())
}

func (p packed) unpack() []byte {
	text, _ := io.ReadAll(flate.NewReader(strings.NewReader(string(p)))) // It is what pack wrote.
	return text
}
