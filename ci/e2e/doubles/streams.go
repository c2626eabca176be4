package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// This file has both ends of each kind of stream.

const (
	echoMethod = "/e2e.Agent/Echo"
	// messageBytes is more than the proxy's buffers and HTTP/2 windows for one stream.
	messageBytes = 1_000_000
)

// sendEvents serves an event stream. The parameters are count and interval.
func sendEvents(w http.ResponseWriter, request *http.Request) {
	count, countErr := strconv.Atoi(request.FormValue("count"))
	interval, intervalErr := time.ParseDuration(request.FormValue("interval"))
	if err := errors.Join(countErr, intervalErr); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for i := range count {
		if i > 0 {
			time.Sleep(interval)
		}
		fmt.Fprintf(w, "data: %d\n\n", i)
		if http.NewResponseController(w).Flush() != nil {
			return
		}
	}
}

func echoWebSocket(w http.ResponseWriter, request *http.Request) {
	connection, err := websocket.Accept(w, request, nil)
	if err != nil {
		return // Accept has answered.
	}
	defer func() { _ = connection.CloseNow() }()
	connection.SetReadLimit(messageBytes)
	for {
		kind, message, err := connection.Read(request.Context())
		if err != nil || connection.Write(request.Context(), kind, message) != nil {
			return
		}
	}
}

// newGRPCEcho needs no generated code, since it takes any method for a stream in both directions.
func newGRPCEcho() *grpc.Server {
	return grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		for {
			var message wrapperspb.BytesValue
			if err := stream.RecvMsg(&message); err != nil {
				return ignoreEOF(err)
			}
			if err := stream.SendMsg(&message); err != nil {
				return err
			}
		}
	}))
}

// ignoreEOF is for gRPC, where io.EOF is the orderly end of a stream.
func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// echoMessages sends each message only when the last has come back, so it stalls if anything holds one back.
// It returns how many bytes came back.
func (c caller) echoMessages(roundTrip func(message []byte) ([]byte, error)) (int, error) {
	echoed := 0
	for echoed < c.size {
		message := make([]byte, min(messageBytes, c.size-echoed))
		rand.Read(message)
		answer, err := roundTrip(message)
		if err != nil {
			return echoed, err
		}
		if !bytes.Equal(message, answer) {
			return echoed, errors.New("a message came back changed")
		}
		echoed += len(message)
	}
	return echoed, nil
}

func (c caller) sendOnWebSocket(url string) (outcome, error) {
	ctx, cancel := c.newContext()
	defer cancel()
	//nolint:bodyclose // The library closes it.
	connection, response, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPHeader: c.header()})
	if response != nil && response.StatusCode != http.StatusSwitchingProtocols {
		return outcome{Status: response.StatusCode}, nil
	}
	if err != nil {
		return outcome{}, err
	}
	connection.SetReadLimit(messageBytes)

	echoed, err := c.echoMessages(func(message []byte) ([]byte, error) {
		if err := connection.Write(ctx, websocket.MessageBinary, message); err != nil {
			return nil, err
		}
		_, answer, err := connection.Read(ctx)
		return answer, err
	})
	closeErr := connection.Close(websocket.StatusNormalClosure, "")
	return outcome{Status: response.StatusCode, EchoedBytes: echoed}, errors.Join(err, closeErr)
}

func (c caller) sendOnGRPCStream(address string) (outcome, error) {
	ctx, cancel := c.newContext()
	defer cancel()
	if c.token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+c.token)
	}
	connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return outcome{}, err
	}
	defer connection.Close()
	stream, err := connection.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, echoMethod)
	if err != nil {
		return outcome{}, err
	}

	var answer wrapperspb.BytesValue
	echoed, err := c.echoMessages(func(message []byte) ([]byte, error) {
		_ = stream.SendMsg(wrapperspb.Bytes(message)) // RecvMsg returns the cause.
		err := stream.RecvMsg(&answer)
		return answer.GetValue(), err
	})
	if err == nil {
		// The call's status comes last, in the trailers.
		_ = stream.CloseSend() // It never fails.
		err = ignoreEOF(stream.RecvMsg(&answer))
	}
	result := status.Convert(err)
	return outcome{GRPCCode: result.Code().String(), Body: result.Message(), EchoedBytes: echoed}, nil
}
