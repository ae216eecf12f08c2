package corpus

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// A Parcel is a corpus on its way to a worker. Only the build that packed it opens it, so it has no version.
type Parcel struct {
	Compiler string
	Recipe   json.RawMessage
	// Files gives the path on this machine for each path in the worker's folder. They travel apart from the parcel.
	Files map[string]string `json:"-"`
}

// Pack makes the corpus ready to send.
func (c *Corpus) Pack() (*Parcel, error) {
	parcel := &Parcel{Compiler: c.Compiler.Name, Files: map[string]string{}}
	packed, err := c.recipe.pack(c.Environment, parcel)
	if err != nil {
		return nil, err
	}
	parcel.Recipe, err = json.Marshal(packed)
	return parcel, err
}

// A fileLister is an environment that lists the files of its nth argument, by their paths within a folder.
type fileLister interface {
	Files(n int) (dir string, names []string)
}

// add gives the files of the nth argument a folder of their own, which it returns if there are any.
func (p *Parcel) add(lister fileLister, n int) (folder string, err error) {
	dir, names := lister.Files(n)
	for _, name := range names {
		if !filepath.IsLocal(name) {
			return "", fmt.Errorf("%s lies outside %s, so it cannot be sent to workers", name, dir)
		}
		folder = strconv.Itoa(n)
		p.Files[filepath.Join(folder, name)] = filepath.Join(dir, name)
	}
	return folder, nil
}

// Open opens the parcel on a worker, with its value of -cc. If the worker suits it, fetch puts its files in dir.
func (p *Parcel) Open(ctx context.Context, dir, cc string, fetch func() error) (*Corpus, error) {
	compiler, err := Named(p.Compiler)
	if err != nil {
		return nil, err
	}
	r := compiler.newRecipe()
	if err := json.Unmarshal(p.Recipe, r); err != nil {
		return nil, fmt.Errorf("the recipe of the corpus is damaged: %w", err)
	}
	if err := r.unpack(dir, cc); err != nil {
		return nil, err
	}
	if err := fetch(); err != nil {
		return nil, err
	}
	return compiler.open(ctx, r)
}

// Needs names what a worker must have to run the corpus's episodes.
func (c *Corpus) Needs() string { return c.Compiler.needs(c.Describe()) }

// Offers gives the value of -cc for each of the [Corpus.Needs] that this machine meets. With none named, each advised
// compiler looks for its own, and one that finds none is passed over.
func Offers(ctx context.Context, named []string) (map[string]string, error) {
	met := map[string]string{}
	var failure error
	for _, compiler := range Compilers {
		offers, err := compiler.offers(ctx, named)
		failure = cmp.Or(failure, err)
		for _, offer := range offers {
			needs := compiler.needs(offer.description)
			met[needs] = cmp.Or(met[needs], offer.cc)
		}
	}
	if failure != nil && len(named) > 0 {
		return nil, failure
	}
	return met, ctx.Err()
}

// OffersHelp says what [Offers] looks for.
func OffersHelp() string {
	var searches []string
	for _, compiler := range Compilers {
		searches = append(searches, compiler.workerSearch)
	}
	return strings.Join(searches, ", and ")
}
