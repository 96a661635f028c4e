package systemd

import (
	"slices"
	"strings"
)

// lifecycle are the prefixes of the settings that say what a service runs and when, and where its output goes.
var lifecycle = []string{
	"Exec", "Type", "Restart", "Watchdog", "Notify", "Timeout", "RemainAfterExit", "PIDFile", "BusName", "Sockets",
	"SuccessExitStatus", "StartLimit", "RuntimeMaxSec", "FailureAction", "Standard", "Syslog",
}

// execSandbox are the settings that begin like the commands, and are part of the sandbox.
var execSandbox = []string{"ExecPaths", "ExecSearchPath"}

// specifiers are written out, since systemd-run expands none. These are their values for root's tender.service.
var specifiers = strings.NewReplacer(
	"%%", "%", "%h", "/root", "%S", "/var/lib", "%E", "/etc", "%t", "/run", "%C", "/var/cache", "%L", "/var/log",
	"%N", "tender", "%p", "tender", "%n", "tender.service",
)

// Sandbox returns the settings that give another program a service's user, environment, credentials and limits,
// as KEY=VALUE for systemd-run. files is the unit and its drop-ins, as `systemctl cat` prints them.
func Sandbox(files string) (settings []string) {
	var section, continued string
	for line := range strings.Lines(files) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
			continue
		}
		if start, isContinued := strings.CutSuffix(line, `\`); isContinued {
			continued += start + " "
			continue
		}
		line = continued + line
		continued = ""
		key, value, isSetting := strings.Cut(line, "=")
		key = strings.TrimSpace(key)
		switch {
		case strings.HasPrefix(line, "["):
			section = line
		case isSetting && section == "[Service]" && !isLifecycle(key):
			settings = append(settings, key+"="+specifiers.Replace(strings.TrimSpace(value)))
		}
	}
	return settings
}

func isLifecycle(key string) bool {
	starts := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
	return slices.ContainsFunc(lifecycle, starts) && !slices.Contains(execSandbox, key)
}
