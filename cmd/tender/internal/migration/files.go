package migration

import "strings"

// Files are files by their slash-separated paths.
type Files = map[string][]byte

// IsBelow reports whether a file is in a folder or in one of its subfolders. The top folder is ".".
func IsBelow(name, dir string) bool { return dir == "." || strings.HasPrefix(name, dir+"/") }

// HasFolder reports whether any file is below a folder.
func HasFolder(files Files, dir string) bool {
	for name := range files {
		if IsBelow(name, dir) {
			return true
		}
	}
	return false
}

// Below returns the files that are below a folder, by their paths in that folder.
func Below(files Files, dir string) Files {
	inside := Files{}
	for name, content := range files {
		if IsBelow(name, dir) {
			inside[strings.TrimPrefix(name, dir+"/")] = content
		}
	}
	return inside
}
