package main

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSoftLimit(t *testing.T) {
	const (
		cgroupV2 = "sys/fs/cgroup/memory.max"
		cgroupV1 = "sys/fs/cgroup/memory/memory.limit_in_bytes"
	)
	tests := []struct {
		name    string
		env     map[string]string
		files   map[string]string
		want    int64
		wantErr string
	}{
		{name: "from the chart", env: map[string]string{limitVariable: "1000"}, want: 800},
		{name: "set by the user", env: map[string]string{limitVariable: "1000", "GOMEMLIMIT": "off"}},
		{name: "cgroup v2", files: map[string]string{cgroupV2: "2000\n"}, want: 1600},
		{name: "cgroup v1", files: map[string]string{cgroupV1: "2000\n"}, want: 1600},
		{name: "cgroup v2 without a limit", files: map[string]string{cgroupV2: "max\n"}},
		{name: "cgroup v1 without a limit", files: map[string]string{cgroupV1: "9223372036854771712\n"}},
		{name: "outside a container"},
		{name: "not a number", env: map[string]string{limitVariable: "1Gi"}, wantErr: "set it to a number of bytes"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			root := fstest.MapFS{}
			for path, content := range test.files {
				root[path] = &fstest.MapFile{Data: []byte(content)}
			}

			limit, err := softLimit(func(name string) string { return test.env[name] }, root)

			assert.Equal(t, test.want, limit)
			if test.wantErr != "" {
				require.ErrorContains(t, err, test.wantErr)
				return
			}
			require.NoError(t, err)
		})
	}
}
