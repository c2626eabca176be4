// Package compat proves that this tree keeps what the released commit promised.
//
// The tests with the build tag "compat" need Git history, and "make compat" runs them.
// The other files hold the logic that compares the two trees, which needs no history.
package compat
