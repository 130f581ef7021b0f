package store

// Image is what a box runs on.
type Image struct {
	// ID is what the gates check. Tag is for people.
	ID      string `json:"id"`
	Tag     string `json:"tag"`
	Builder string `json:"builder,omitempty"`
	// Status says how the dependencies came: built, cached, none, partial or failed.
	Status string `json:"status"`
}
