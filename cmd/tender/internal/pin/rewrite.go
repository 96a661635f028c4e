package pin

import (
	"bytes"
	"fmt"

	"github.com/tender-edge/tender/internal/artifact/images"
	"github.com/tender-edge/tender/internal/base/lazy"
	"github.com/tender-edge/tender/internal/render"
	"github.com/tender-edge/tender/internal/render/sops"
)

var word = lazy.Regexp(`[^\s"',{}\[\]]+`)

// rewrite adds digests to the image names in a manifest, and changes no other byte, so comments and line numbers stay.
// An image's name may also occur as a label or an argument. So rewrite first replaces each occurrence with
// a numbered placeholder, and parses the result to see which of the placeholders are in an image field.
func rewrite(name string, content []byte, digests map[string]string) []byte {
	if bytes.Contains(content, []byte(sops.Mark)) {
		return content // An edit would break the SOPS file's MAC.
	}
	replace := func(with func(image, numbered string) string) []byte {
		count := 0
		return word().ReplaceAllFunc(content, func(found []byte) []byte {
			if digests[string(found)] == "" {
				return found
			}
			count++
			return []byte(with(string(found), fmt.Sprint("tender-pin-", count)))
		})
	}
	objects, err := render.Objects(name, replace(func(_, numbered string) string { return numbered }))
	isImage := map[string]bool{}
	for _, o := range objects {
		uses, _ := images.In(o.Object, "", nil) // The render has already reported any error.
		for _, use := range uses {
			isImage[use.Image] = true
		}
	}
	if err != nil || bytes.Contains(content, []byte("tender-pin-")) {
		return content
	}
	return replace(func(image, numbered string) string {
		if isImage[numbered] {
			return images.Pin(image, digests[image])
		}
		return image
	})
}
