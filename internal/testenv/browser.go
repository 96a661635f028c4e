package testenv

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
)

// Browser is a headless Chromium, driven by the WebDriver protocol.
type Browser struct {
	driver *Process
	url    string
}

// StartBrowser starts a browser that keeps its files in dir, and contacts none of Google's services.
func StartBrowser(dir string) (*Browser, error) {
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(address)
	b := &Browser{url: "http://" + address}
	if b.driver, err = startProgram(dir, "chromedriver", "--port="+port); err != nil {
		return nil, err
	}
	flags := []string{
		"--headless",
		"--disable-gpu",
		"--disable-quic",
		"--no-first-run",
		"--disable-background-networking",
		"--disable-component-update",
		"--disable-sync",
		"--disable-dev-shm-usage",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
		"--window-size=1280,900",
		"--user-data-dir=" + filepath.Join(dir, "profile"),
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // it does not start as root otherwise
	}
	if err := b.startSession(flags); err != nil {
		b.driver.Stop(os.Kill)
		return nil, err
	}
	return b, nil
}

func (b *Browser) startSession(flags []string) error {
	if err := b.driver.await(func() error { return b.call(http.MethodGet, "/status", "", nil) }); err != nil {
		return err
	}
	var session struct{ SessionID string }
	body := `{"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": ` + quoted(flags) + `}}}}`
	err := b.call(http.MethodPost, "/session", body, func(value []byte) error {
		return json.Unmarshal(value, &session)
	})
	b.url += "/session/" + session.SessionID
	return err
}

func quoted[T string | []string](value T) string {
	text, _ := json.Marshal(value) // text always encodes
	return string(text)
}

func (b *Browser) call(method, path, body string, read func(value []byte) error) error {
	req, err := http.NewRequest(method, b.url+path, bytes.NewBufferString(body))
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	var answer struct{ Value json.RawMessage }
	if err := json.NewDecoder(resp.Body).Decode(&answer); err != nil || resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the browser answered %s with %s: %.500s", path, resp.Status, answer.Value)
	}
	if read == nil {
		return nil
	}
	return read(answer.Value)
}

// Stop ends the browser and its driver.
func (b *Browser) Stop() {
	_ = b.call(http.MethodDelete, "", "", nil) // it may have crashed
	b.driver.Stop(os.Kill)
}

// Open loads a file.
func (b *Browser) Open(path string) error { return b.Visit("file://" + path) }

// Visit loads a URL.
func (b *Browser) Visit(url string) error {
	return b.call(http.MethodPost, "/url", `{"url": `+quoted(url)+`}`, nil)
}

// Resize sets the size of the window.
func (b *Browser) Resize(width, height int) error {
	return b.call(http.MethodPost, "/window/rect", fmt.Sprintf(`{"width": %d, "height": %d}`, width, height), nil)
}

// Screenshot returns what the window shows, as a PNG.
func (b *Browser) Screenshot() (image []byte, _ error) {
	err := b.call(http.MethodGet, "/screenshot", "", func(value []byte) error { return json.Unmarshal(value, &image) })
	return image, err
}

// Evaluate returns a JavaScript expression as text.
func (b *Browser) Evaluate(expression string) (text string, _ error) {
	body := `{"args": [], "script": ` + quoted("return String("+expression+")") + `}`
	err := b.call(http.MethodPost, "/execute/sync", body, func(value []byte) error {
		return json.Unmarshal(value, &text)
	})
	return text, err
}

// Click clicks the first element that a CSS selector finds.
func (b *Browser) Click(selector string) error { return b.act(selector, "click", "{}") }

// Type types text into the first element that a CSS selector finds.
func (b *Browser) Type(selector, text string) error {
	return b.act(selector, "value", `{"text": `+quoted(text)+`}`)
}

func (b *Browser) act(selector, action, body string) error {
	var found map[string]string
	query := `{"using": "css selector", "value": ` + quoted(selector) + `}`
	err := b.call(http.MethodPost, "/element", query, func(value []byte) error { return json.Unmarshal(value, &found) })
	for _, id := range found {
		err = b.call(http.MethodPost, "/element/"+id+"/"+action, body, nil)
	}
	return err
}
