package migration

import (
	"regexp"
	"strings"
)

// Find returns the files of the repository or artifact at a URL, if the user has supplied them.
func (in Input) Find(url string) (Files, bool) {
	checkout, found := in.FindCheckout(url)
	return checkout.Files, found
}

// FindCheckout is Find for the whole checkout.
func (in Input) FindCheckout(url string) (Checkout, bool) {
	for _, checkout := range append([]Checkout{in.Home}, in.Checkouts...) {
		if checkout.URL != "" && repositoryOf(checkout.URL) == repositoryOf(url) {
			return checkout, true
		}
	}
	return Checkout{}, false
}

var (
	schemeAndLogin = regexp.MustCompile(`^([a-z+]+://)?([^/]*@)?`)
	portOrColon    = regexp.MustCompile(`:(\d+/)?`)
)

// repositoryOf is equal for the HTTPS and the SSH address of one repository.
func repositoryOf(url string) string {
	url = schemeAndLogin.ReplaceAllString(strings.ToLower(url), "")
	url = portOrColon.ReplaceAllString(url, "/")
	return strings.TrimSuffix(strings.TrimSuffix(url, "/"), ".git")
}

// IsSameRepository reports whether two URLs name the same repository, with any protocol and login.
func IsSameRepository(a, b string) bool { return repositoryOf(a) == repositoryOf(b) }
