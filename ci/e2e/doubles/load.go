package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	loadCallers = 4
	loadPause   = 20 * time.Millisecond
)

// load calls one URL again and again.
type load struct {
	url    string
	caller caller
	// mintURL gives each request a new token, in place of the caller's.
	mintURL   string
	keepAlive bool

	// mutex guards the report.
	mutex  sync.Mutex
	report loadReport
}

type loadReport struct {
	Sent   int `json:"sent"`
	Failed int `json:"failed"`
	// LongestFailure is the longest time for which one caller's requests kept failing, with tokens of one key.
	// It runs from the end of the first request to the start of the last, so a slow machine adds nothing.
	LongestFailure time.Duration `json:"longestFailure"`
	LastError      string        `json:"lastError,omitempty"`
}

// runLoad prints an empty line once a request has worked, and its report when the input ends.
func runLoad(args []string, in io.Reader, out io.Writer) error {
	// The load looks for no closed port, so it waits for a connection as long as for an answer.
	l := load{caller: caller{connectTimeout: requestTimeout}}
	flags := flag.NewFlagSet("load", flag.ExitOnError)
	flags.StringVar(&l.mintURL, "mint", "", "the URL that gives a token")
	flags.StringVar(&l.caller.token, "token", "", "the bearer token, without -mint")
	flags.IntVar(&l.caller.size, "size", 0, "the bytes to POST; a POST that fails is not sent again")
	flags.BoolVar(&l.keepAlive, "keep-alive", false, "keep each connection until the server closes it")
	_ = flags.Parse(args) // It exits on an error.
	l.url = flags.Arg(0)

	if _, err := l.send(l.caller); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var callers sync.WaitGroup
	for range loadCallers {
		callers.Go(func() { l.repeat(ctx) })
	}
	fmt.Fprintln(out)

	_, _ = io.Copy(io.Discard, in) // An error ends the input too.
	cancel()
	callers.Wait()
	return json.NewEncoder(out).Encode(l.report)
}

func (l *load) repeat(ctx context.Context) {
	c := l.caller
	if l.keepAlive {
		c.transport = c.newTransport()
	}
	var failingKey string
	var failingSince time.Time
	for ; ctx.Err() == nil; time.Sleep(loadPause) {
		started := time.Now()
		key, err := l.send(c)
		switch {
		case err == nil:
			failingSince = time.Time{}
		case failingSince.IsZero() || key != failingKey:
			failingKey = key
			failingSince = time.Now()
		}
		l.record(err, started.Sub(failingSince))
	}
}

func (l *load) record(err error, failingFor time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.report.Sent++
	if err != nil {
		l.report.Failed++
		l.report.LongestFailure = max(l.report.LongestFailure, failingFor)
		l.report.LastError = err.Error()
	}
}

// send makes one request. It returns the header of the token, which is the same for all tokens of a key.
func (l *load) send(c caller) (string, error) {
	if l.mintURL != "" {
		minted, err := caller{}.sendExpectingOK(l.mintURL)
		if err != nil {
			return "", err
		}
		var answer tokenAnswer
		if err := json.Unmarshal([]byte(minted), &answer); err != nil {
			return "", err
		}
		c.token = answer.AccessToken
	}
	header, _, _ := strings.Cut(c.token, ".")
	_, err := c.sendExpectingOK(l.url)
	return header, err
}

func (c caller) sendExpectingOK(url string) (string, error) {
	result, err := c.sendHTTP(url)
	if err == nil && result.Status != http.StatusOK {
		err = fmt.Errorf("%s: %+v", url, result)
	}
	return result.Body, err
}
