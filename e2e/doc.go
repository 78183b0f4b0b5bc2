// Package e2e tests the built binary against real servers, as its users run it.
package e2e
