package postgres

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// The shortest-lived token, RDS's, is good for 15 minutes.
	passwordRefreshAge = 5 * time.Minute
	passwordMaxAge     = 10 * time.Minute
	// passwordRetryDelay keeps a broken login from running the command for every database.
	passwordRetryDelay = 10 * time.Second
)

// ErrPasswordPending means that the caller's time ran out before the command's. A later attempt can use its output.
var ErrPasswordPending = fmt.Errorf("the password command is still running, and is stopped after %s", passwordCommandTimeout)

// A passwordCache holds a command's last password for any number of goroutines.
// The command outlives the connection that asked for it, so one that is slower than a scrape serves the next scrape.
type passwordCache struct {
	fetch func() (string, error)
	now   func() time.Time

	mu                   sync.Mutex
	password             string
	fetchedAt, notBefore time.Time
	err                  error
	running              chan struct{} // closed when the running command has ended
}

// get returns the password. refused is one that the server has just refused, or "".
// It returns that one again if the command has no other.
func (c *passwordCache) get(ctx context.Context, refused string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	age := c.now().Sub(c.fetchedAt)
	good := c.password != "" && c.password != refused && age < passwordMaxAge
	if (!good || age >= passwordRefreshAge) && c.running == nil && !c.now().Before(c.notBefore) {
		c.running = make(chan struct{})
		go c.refresh()
	}
	if good {
		return c.password, nil
	}
	if running := c.running; running != nil {
		c.mu.Unlock()
		select {
		case <-running:
			c.mu.Lock()
		case <-ctx.Done():
			c.mu.Lock()
			return "", ErrPasswordPending
		}
	}
	return c.password, c.err
}

func (c *passwordCache) refresh() {
	password, err := c.fetch()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err = err; err == nil {
		c.password, c.fetchedAt = password, c.now()
	} else {
		c.notBefore = c.now().Add(passwordRetryDelay)
	}
	close(c.running)
	c.running = nil
}

// holdOff is for when running the command again did not help.
func (c *passwordCache) holdOff() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := c.now(); !now.Before(c.notBefore) {
		c.notBefore = now.Add(passwordRetryDelay)
	}
}

// wait returns once no command is running.
func (c *passwordCache) wait() {
	c.mu.Lock()
	running := c.running
	c.mu.Unlock()
	if running != nil {
		<-running
	}
}
