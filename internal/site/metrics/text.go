package metrics

// Text writes Prometheus' text format for metrics that are not a site's own.
type Text struct{ page }

// Gauge begins a metric. Its samples must follow before the next begins.
func (t *Text) Gauge(name, help string) { t.family(name, "gauge", help) }

// Sample takes labels as names and values in turn.
func (t *Text) Sample(value float64, labels ...string) { t.sample(value, labels...) }

// Flag is Sample for a value that is 1 or 0.
func (t *Text) Flag(isSet bool, labels ...string) { t.sample(oneIf(isSet), labels...) }
