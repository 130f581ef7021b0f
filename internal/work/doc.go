// Package work holds the packages that move work between a checkout on the host and a box, and
// tests them together.
//
//	checkout  reads a folder as git sees it, without git
//	intake    makes a box's repository from a folder or an archive
//	mirror    sends later changes, and remembers what was sent
//	snapshot  works out what a box has changed
//	landing   brings that into a checkout
//	transfer  copies files either way
//	shadow    runs git without a repository's configuration
//	call      carries requests to the guest's tools
package work
