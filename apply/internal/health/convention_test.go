package health

import (
	"testing"
)

func TestAStatusOfAnOddShape(t *testing.T) {
	for body, want := range map[string]outcome{
		"":                                unreported,
		"status: {}":                      unreported,
		"status: {conditions: []}":        unreported,
		"status: 7":                       unreported,
		"status: Running":                 healthy,
		"status: Failed":                  failing,
		"status: {conditions: 7, a: [1]}": healthy,

		withStatus("observedGeneration: 2"):          healthy,
		withStatus("observedGeneration: '2'"):        healthy,
		withStatus("observedGeneration: '1'"):        busy,
		withStatus("observedGeneration: '1.0'"):      busy,
		withStatus("observedGeneration: 1.5"):        busy,
		withStatus("observedGeneration: 2.5"):        healthy,
		withStatus("observedGeneration: 1e300"):      healthy,
		withStatus("observedGeneration: 7d9c6b5f"):   healthy,
		withStatus("observedGeneration: '85674569'"): healthy,
		withStatus("observedGeneration: {a: 1}"):     healthy,

		withStatus("conditions: [{type: Ready, status: true}]"):                          healthy,
		withStatus("conditions: [{type: Ready, status: false}]"):                         busy,
		withStatus("conditions: [{type: Ready, status: 'false'}]"):                       busy,
		withStatus("conditions: [{type: Ready, status: true, observedGeneration: '1'}]"): busy,
		withStatus("conditions: [{type: Ready, status: true, reason: 7}, 7, null]"):      healthy,
		withStatus("conditions: {Ready: {status: 'True'}}"):                              healthy,
		withStatus("conditions: {ready: {status: 'False'}}"):                             busy,
		withStatus("conditions: {Ready: false}"):                                         busy,
		withStatus("conditions: {Failed: 'True'}"):                                       failing,
		withStatus("conditions: {type: Ready, status: 'False'}"):                         busy,
		withStatus("conditions: [Failed]"):                                               failing,
	} {
		requireOutcome(t, want, "Widget.example.com", body)
	}
}

func TestAKindWithNoRule(t *testing.T) {
	for body, want := range map[string]outcome{
		with("Ready=True", "Degraded=False/NoError"):                                    healthy,
		with("Ready=Unknown"):                                                           busy,
		with("Ready=False", "Ready=True"):                                               healthy,
		with("Ready=True", "Reconciling=True"):                                          busy,
		with("Stalled=True"):                                                            terminal,
		with("Ready=True", "Degraded=True"):                                             failing,
		with("SpecError=True"):                                                          failing,
		with("Ready=True", "BackupFailed=True"):                                         healthy,
		with("NoErrors=True"):                                                           healthy,
		with("NotReady=True"):                                                           busy,
		with("Ready=True", "Synced=False"):                                              busy,
		with("Ready=True", "Synced=False/ReconcilePaused"):                              healthy,
		with("Available=False"):                                                         busy,
		"spec: {replicas: 0}, " + with("Available=False"):                               healthy,
		with("Applied=False/ApplyFailed"):                                               busy,
		with("Progressing=False/Done"):                                                  healthy,
		with("Progressing=False/ProgressDeadlineExceeded"):                              busy,
		withStatus("phase: Running"):                                                    healthy,
		withStatus("phase: Provisioning"):                                               busy,
		withStatus("phase: Failover"):                                                   healthy,
		withStatus("state: ConfigError"):                                                failing,
		withStatus("health: red"):                                                       failing,
		withStatus("updateStatus: failed"):                                              failing,
		withStatus("applicationState: {state: FAILED}"):                                 failing,
		withStatus("lastBackupStatus: Failed"):                                          healthy,
		withStatus("ready: false"):                                                      busy,
		withStatus("ready: 0"):                                                          healthy,
		withStatus("failureMessage: no disk"):                                           failing,
		withStatus("ancestors: [{" + conditions("Accepted=False") + "}]"):               busy,
		withStatus("conditions: [{type: Failed, status: true, observedGeneration: 1}]"): busy,
	} {
		requireOutcome(t, want, "Widget.example.com", body)
	}
}
