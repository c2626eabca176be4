package certs

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestValidateSchedule(t *testing.T) {
	const caLifetimeError = "the CA lifetime must be at least 10s and four times the overlap, " +
		"because the overlap has to fit in the last third of that lifetime"
	tests := []struct {
		name     string
		schedule Schedule
		wantErr  string
	}{
		{
			name:     "every minimum",
			schedule: Schedule{CALifetime: 10 * time.Second, LeafLifetime: 6 * time.Second, Overlap: time.Second},
		},
		{
			name:     "CA lifetime of exactly four overlaps",
			schedule: Schedule{CALifetime: 4 * time.Hour, LeafLifetime: time.Hour, Overlap: time.Hour},
		},
		{
			name:     "short overlap",
			schedule: Schedule{CALifetime: time.Hour, LeafLifetime: time.Hour, Overlap: 999 * time.Millisecond},
			wantErr:  "the CA overlap must be at least 1s",
		},
		{
			name:     "short leaf lifetime",
			schedule: Schedule{CALifetime: time.Hour, LeafLifetime: 5 * time.Second, Overlap: time.Second},
			wantErr:  "the leaf lifetime must be at least 6s",
		},
		{
			name:     "short CA lifetime",
			schedule: Schedule{CALifetime: 9 * time.Second, LeafLifetime: time.Hour, Overlap: time.Second},
			wantErr:  caLifetimeError,
		},
		{
			name:     "CA lifetime under four overlaps",
			schedule: Schedule{CALifetime: 4*time.Hour - time.Second, LeafLifetime: time.Hour, Overlap: time.Hour},
			wantErr:  caLifetimeError,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			err := test.schedule.Validate()
			if test.wantErr == "" {
				assert.NoError(t, err)
				return
			}
			assert.EqualError(t, err, test.wantErr)
		})
	}
}
