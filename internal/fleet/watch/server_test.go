package watch

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/fleet/overview"
	"github.com/tender-edge/tender/internal/site/status"
)

func TestTheServerIsReadOnlyAndKnowsItsNames(t *testing.T) {
	s, err := Listen(":0", []string{"Fleet.invalid"}, overview.Page{Refresh: time.Second})
	require.NoError(t, err)
	defer s.Close()
	require.True(t, s.Address.IP.IsLoopback())
	for request, want := range map[string]int{
		"GET localhost:1/": 200, "HEAD 127.0.0.1/metrics": 200, "GET [::1]:1/data.json": 200,
		"GET fleet.invalid./": 200,
		"GET other.invalid/":  421, "GET localhost.invalid/metrics": 421, "GET 127.0.0.1.invalid/data.json": 421,
		"POST localhost/": 405, "DELETE localhost/metrics": 405, "GET localhost/debug/pprof/": 404,
	} {
		method, target, _ := strings.Cut(request, " ")
		answer := httptest.NewRecorder()
		s.ServeHTTP(answer, httptest.NewRequest(method, "http://"+target, http.NoBody))
		assert.Equal(t, want, answer.Code, request)
		assert.Regexp(t, "^default-src 'none'.*frame-ancestors 'none'$", answer.Header().Get("Content-Security-Policy"))
	}
}

func TestMetricsHaveNoCountsBeforeTheFirstRead(t *testing.T) {
	text := string(metricsOf(Status{ReadError: errors.New("down")}))
	assert.Contains(t, text, "\ntender_fleet_read_success 0\n")
	assert.NotContains(t, text, "tender_fleet_sites")
}

func TestSitesCannotMakeManySeries(t *testing.T) {
	var sites []*overview.Site
	for i := range 5000 {
		text := fmt.Sprint(i, "\"\n\xff", strings.Repeat("x", 1000))
		site := &overview.Site{Tender: text, Faults: []overview.Fault{{Cause: overview.Cause{Code: text}}}}
		site.Bundles = []status.Bundle{{Name: text}}
		site.Channels = []status.Channel{{URL: text, Ring: &status.Ring{}}}
		sites = append(sites, site)
	}
	text := string(metricsOf(Status{View: overview.NewView(sites, time.Now())}))
	assert.Less(t, strings.Count(text, "\n"), 5*maxSeries)
	assert.Less(t, len(text), 200_000)
	assert.Contains(t, text, `tender_fleet_fact_sites{fact="tender",value="(other)"} 4980`+"\n")
}
