package cmd

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDaysFlag(t *testing.T) {
	tests := []struct {
		value   string
		want    time.Duration
		wantErr bool
	}{
		{value: "30d", want: 30 * day},
		{value: "30", want: 30 * day},
		{value: "12h", want: 12 * time.Hour},
		{value: "0", want: 0},
		{value: "-1h", wantErr: true},
		{value: "1.5d", wantErr: true},
		{value: "999999d", wantErr: true},
	}
	for _, test := range tests {
		t.Run(test.value, func(t *testing.T) {
			var flag daysFlag
			err := flag.Set(test.value)
			if test.wantErr {
				require.EqualError(t, err, "write it like 30d or 12h")
				return
			}
			require.NoError(t, err)
			assert.Equal(t, test.want, time.Duration(flag))
		})
	}
}

func TestCodesFlag(t *testing.T) {
	var flag codesFlag
	require.NoError(t, flag.Set("long-timeout, host-network"))
	require.NoError(t, flag.Set("single-replica"))
	assert.Equal(t, codesFlag{"long-timeout", "host-network", "single-replica"}, flag)

	require.EqualError(t, flag.Set("long-timeot"), "no such code; the nearest is long-timeout")
	require.EqualError(t, flag.Set("xyz"), "no such code; each finding shows its own in brackets")
}
