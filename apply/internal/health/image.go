package health

import (
	"slices"
	"strings"
)

var (
	// notFoundPhrases are the words of containerd, CRI-O and Docker for a 404 to a manifest.
	notFoundPhrases = []string{": not found", "code = NotFound", "manifest unknown", "name unknown"}
	// otherNotFoundPhrases show that the manifest was found, or was never requested. What is "not found" is then
	// a layer at a mirror, or something in the runtime's own store.
	otherNotFoundPhrases = []string{
		"could not fetch content", "failed to copy", "failed to extract layer", "content digest", "parent snapshot",
		"no pull hosts", "no resolve hosts",
	}
	// wrongPlatformPhrases show that the image's index was read, and has nothing for the node.
	wrongPlatformPhrases = []string{
		"no match for platform", "no image found in manifest list", "no image found in image index",
		"no matching manifest for",
	}
)

// IsNotInRegistry reports whether the kubelet's message about a failed pull says "not found". That is no proof:
// containerd 2 says the same when a mirror lacks the image and the registry cannot be reached.
func IsNotInRegistry(message string) bool {
	message = withoutMirrors(message)
	return containsAny(message, notFoundPhrases) && !containsAny(message, otherNotFoundPhrases)
}

// withoutMirrors drops the errors of mirrors, which CRI-O quotes as "(Mirrors also failed: […]): "
// before the registry's own.
func withoutMirrors(message string) string {
	if !strings.Contains(message, "Mirrors also failed") {
		return message
	}
	end := strings.LastIndex(message, "]): ")
	if end < 0 || strings.Contains(message[end:], "Mirrors also failed") {
		return "" // The message was truncated before the registry's own error.
	}
	return message[end:]
}

func judgeFailedPull(image, reason string) Verdict {
	switch {
	case containsAny(withoutMirrors(reason), wrongPlatformPhrases):
		return Verdict{State: Degraded, Cause: ImageMissing, Reason: reason}
	case IsNotInRegistry(reason):
		return Verdict{State: Progressing, Cause: ImageWait, Reason: reason, NotFound: true, Image: image}
	default:
		return Verdict{State: Progressing, Cause: ImageWait, Reason: reason}
	}
}

func containsAny(message string, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
}
