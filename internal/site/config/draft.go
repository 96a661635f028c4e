package config

// Draft is a config that has yet to be written.
type Draft struct {
	File string
	Text []byte
	// Files are written together with the config. They are by path.
	Files map[string][]byte
	// IsForImage says that the config is for the machines that will boot from this disk. siteFrom is then not read.
	IsForImage bool
}

// Parse is Load for the draft.
func (d Draft) Parse() (*Config, error) {
	files, err := newFileReader(d.File)
	if err != nil {
		return nil, err
	}
	files.isForImage = d.IsForImage
	for path, content := range d.Files {
		files.cache[path] = readResult{data: content}
	}
	return parseConfig(d.Text, files, nil)
}
