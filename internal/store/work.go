package store

// Work is what has passed between a box and the user's checkout.
type Work struct{}
