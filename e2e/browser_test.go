package e2e

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// A browser is one tab of headless Chromium. Anything on its console fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Tool(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	var listening sync.WaitGroup
	t.Cleanup(func() { closeTab(); stop(); listening.Wait() })
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			// A page that has lost its exporter or its target says so itself.
			if !strings.Contains(message.Text, "ERR_CONNECTION_") && !strings.Contains(message.Text, "status of 404") {
				t.Errorf("on the console: %s", message.Text)
			}
		}
	})
	return browser{t, ctx}
}

// step runs a subtest in the same tab, and ends the test if that fails, since later steps build on it.
func (b browser) step(name string, run func(t *testing.T, b browser)) {
	if !b.t.Run(name, func(t *testing.T) { run(t, browser{t, b.ctx}) }) {
		b.t.FailNow()
	}
}

func (b browser) must(_ any, err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.must(nil, chromedp.Do(b.ctx, steps...))
}

func (b browser) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	b.must(nil, err)
	return value
}

func (b browser) number(expression string) float64 {
	b.t.Helper()
	n, err := strconv.ParseFloat(b.eval(expression), 64)
	if err != nil || math.IsNaN(n) {
		b.t.Fatalf("%s is %v: %v", expression, n, err)
	}
	return n
}

func (b browser) expect(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

// sees waits, without reloading, until the page shows every text.
func (b browser) sees(texts ...string) {
	b.t.Helper()
	testenv.Eventually(b.t, fmt.Sprintf("the page to show %q", texts), func() error {
		shown, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String(document.body?.innerText)"))
		if err != nil {
			return err // a link is still being followed
		}
		for _, text := range texts {
			if !strings.Contains(shown, text) {
				return errors.New(shown)
			}
		}
		return nil
	})
}

// refreshUntil does work, scrapes and refreshes the page until a condition holds there. It is faster than the page's own timer.
func (b browser) refreshUntil(condition string, work ...func()) {
	b.t.Helper()
	testenv.Eventually(b.t, condition, func() error {
		for _, do := range work {
			do()
		}
		fetch(b.t.Context(), http.DefaultClient, b.eval(`document.querySelector("nav a[href^=probe], nav a[href^=metrics]").href`))
		if b.eval("(refresh(), Boolean("+condition+"))") != "true" {
			return errors.New(b.eval("document.body.innerText"))
		}
		return nil
	})
}

// expectOnScreen checks that all of an element is in the window, with nothing over it.
func (b browser) expectOnScreen(element string) {
	b.t.Helper()
	b.expect(`(element => {
		const { top, right, bottom, left } = element.getBoundingClientRect();
		return top >= 0 && left >= 0 && bottom <= innerHeight && right <= innerWidth && element.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
	})(`+element+")", "true")
}

// withText is an expression for the first element that matches a selector and holds a text.
func withText(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find(element => element.textContent.includes(%q))", selector, text)
}

// inspect checks that the page fits a phone and a finger, and saves it in each look if $PGFLATLINE_TEST_SCREENSHOTS names a directory.
func (b browser) inspect(name string) {
	b.t.Helper()
	for _, look := range []struct {
		suffix, scheme string
		width          int64
	}{{"-phone", "dark", 375}, {"", "light", 1100}} {
		b.must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}},
		}))
		b.do(chromedp.EmulateViewport(look.width, 600))
		b.expect("document.documentElement.scrollWidth <= innerWidth", "true")
		if look.width == 375 {
			b.expect(`[...document.querySelectorAll("a, button, input, summary")].filter(target => target.checkVisibility() && Math.min(target.offsetWidth, target.offsetHeight) < 44).map(target => target.outerHTML)`, "")
		}
		b.expect("getComputedStyle(document.body).backgroundColor", map[string]string{"dark": "rgb(16, 19, 24)", "light": "rgb(245, 246, 248)"}[look.scheme])
		if dir := os.Getenv("PGFLATLINE_TEST_SCREENSHOTS"); dir != "" {
			b.eval("scrollTo(0, 0)")
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			b.must(nil, errors.Join(err, os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, name+look.suffix+".png"), picture, 0o644)))
		}
	}
}
