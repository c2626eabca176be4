package forward

import (
	"io"
	"log"
	"net/url"
	"strings"
)

// maxLoggedText bounds what a caller can write into one field of the log.
const maxLoggedText = 256

// DiscardedLog is for net/http, which reports each stream that either side breaks off. The request's own line is enough.
var DiscardedLog = log.New(io.Discard, "", 0)

// LoggedPath has no query, parameters or fragment, because they can hold a token.
func LoggedPath(target *url.URL) string {
	path, _, _ := strings.Cut(target.EscapedPath(), ";")
	path, _, _ = strings.Cut(path, "%23")
	return Shorten(path)
}

// Shorten cuts a caller's text to the size of one field of the log.
func Shorten(text string) string {
	return text[:min(len(text), maxLoggedText)]
}
