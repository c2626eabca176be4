package forward

import "net/http"

// NewServer gives the handler every request, in HTTP/1 or cleartext HTTP/2. It has no timeouts.
func NewServer(handler http.Handler, maxHeadersSize int) *http.Server {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:        handler,
		Protocols:      protocols,
		MaxHeaderBytes: maxHeadersSize,
		// net/http would answer OPTIONS * by itself, with 200.
		DisableGeneralOptionsHandler: true,
		// Callers could fill the log with protocol errors, which can quote their headers.
		ErrorLog: DiscardedLog,
	}
}
