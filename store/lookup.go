package store

// State returns a bundle's state, in a transaction of its own.
func (s *Store) State(bundle string) (state State, err error) {
	err = s.View(bundle, func(tx *Tx) error {
		state, err = tx.State()
		return err
	})
	return state, err
}

// Feed returns the record of a channel or of the key list, in a transaction of its own.
func (s *Store) Feed(name string) (feed Feed, err error) {
	err = s.View("", func(tx *Tx) error {
		feed, err = tx.Feed(name)
		return err
	})
	return feed, err
}
