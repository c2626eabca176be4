package relay

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file speaks the one call of grpc.health.v1 that a probe needs. The proxy then links no gRPC library.

const (
	healthMethod = "/grpc.health.v1.Health/Check"
	// serviceTag starts the request's only field, and statusTag the answer's.
	serviceTag = 1<<3 | 2
	statusTag  = 1 << 3
	serving    = 1
)

func (c Caller) probeGRPC(ctx context.Context, call config.Call) error {
	message := binary.AppendUvarint([]byte{serviceTag}, uint64(len(call.Service)))
	message = append(message, call.Service...)
	target := schemeOf(call) + "://" + c.host(call) + healthMethod
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(frame(message)))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}, "User-Agent": {probeAgent}}

	response, err := c.newTransport(ctx, call).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxBodySize))
	if err != nil {
		return fmt.Errorf("cannot read the app's answer: %w", err)
	}

	// An answer without a message has its status among the headers.
	if status := cmp.Or(response.Trailer.Get("Grpc-Status"), response.Header.Get("Grpc-Status")); status != "0" {
		return fmt.Errorf("the app answered with the HTTP status %d and the gRPC status %.10q", response.StatusCode, status)
	}
	if !bytes.Equal(answer, frame([]byte{statusTag, serving})) {
		return errors.New("the app's gRPC health service did not answer SERVING")
	}
	return nil
}

// frame puts gRPC's prefix before a message: a zero for no compression, and the length.
func frame(message []byte) []byte {
	prefix := binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message)))
	return append(prefix, message...)
}
