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

// load calls one URL again and again, each time with a new token from the issuer.
type load struct {
	url     string
	mintURL string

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
	var l load
	flags := flag.NewFlagSet("load", flag.ExitOnError)
	flags.StringVar(&l.mintURL, "mint", "", "the URL that gives a token")
	_ = flags.Parse(args) // It exits on an error.
	l.url = flags.Arg(0)

	if _, err := l.send(); err != nil {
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
	var failingKey string
	var failingSince time.Time
	for ; ctx.Err() == nil; time.Sleep(loadPause) {
		started := time.Now()
		key, err := l.send()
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
func (l *load) send() (string, error) {
	minted, err := getOK(l.mintURL, "")
	if err != nil {
		return "", err
	}
	var answer tokenAnswer
	if err := json.Unmarshal([]byte(minted), &answer); err != nil {
		return "", err
	}
	header, _, _ := strings.Cut(answer.AccessToken, ".")
	_, err = getOK(l.url, answer.AccessToken)
	return header, err
}

func getOK(url, token string) (string, error) {
	result, err := caller{token: token}.sendHTTP(url)
	if err == nil && result.Status != http.StatusOK {
		err = fmt.Errorf("%s: %+v", url, result)
	}
	return result.Body, err
}
