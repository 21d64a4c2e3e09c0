package receipt

// A View is all that a check could see, besides its declared inputs and its own folders. Paths are real and absolute.
type View struct {
	System System `json:"system"`
	// Sources are in the order of the receipt's source snapshots.
	Sources []SourceView `json:"sources"`
	// Reads, if set, are the only files and folders of the sources that it saw.
	Reads []Name `json:"reads,omitzero"`
	// Inputs are the other files that argv or env names.
	Inputs []File `json:"inputs,omitzero"`
	Tools  []Tool `json:"tools"`
	// Links are the paths that were named through a link, each with the real path that it led to.
	Links map[Name]Name `json:"links,omitempty"`
	// Products are the ids of the checks whose products it saw.
	Products []string `json:"products,omitzero"`
	// Caches are the folders of qualify's own cache that it could read.
	Caches []Cache `json:"caches,omitzero"`
	// Secrets lay inside what it saw, and were hidden.
	Secrets []Name `json:"hidden_secrets,omitzero"`

	// LoadedPackages are those of the system and the tools from which Python or Node was seen to load a file.
	LoadedPackages []Package `json:"loaded_packages,omitzero"`

	// Opens says how far the record of opened files can be trusted.
	Opens Opens `json:"opens"`
	// Given is a hash of the names of the earlier checks' files in its {output}.
	Given string `json:"given_sha256,omitzero"`
	// ReadFrom are the ids of the earlier checks whose files it opened in its {output}.
	ReadFrom []string `json:"read_from,omitzero"`
}

// Opens is the quality of a record of opened files.
type Opens string

// The qualities.
const (
	OpensExact       Opens = "exact"
	OpensNotRecorded Opens = "not_recorded"
)

// A System is the machine's own part of a view.
type System struct {
	// Machine is a hash of what tells one machine from another.
	Machine string `json:"machine"`
	OS      string `json:"os"`
	// Distro and DistroVersion are ID and VERSION_ID of /etc/os-release.
	Distro        string `json:"distro,omitzero"`
	DistroVersion string `json:"distro_version,omitzero"`
	Kernel        string `json:"kernel"`
	Sandbox       string `json:"sandbox"`
	Folders       []Name `json:"folders"`
	// Packages is the hash of one of the receipt's package lists.
	Packages string `json:"packages,omitzero"`
}

// A SourceView is a source as one check met it. A carried pass keeps the revision that it really ran on.
type SourceView struct {
	Root     Name   `json:"root"`
	Revision string `json:"revision"`
	// Opened are the tracked files that were opened, sorted, and relative to Root.
	Opened []Name `json:"opened"`
}

// A Tool is an installation that a check could see.
type Tool struct {
	Path Name `json:"path"`
	// Why is a key of the manifest, "PATH", or the kind of installation; Via is the path or variable that led to it.
	Why string `json:"why"`
	Via Name   `json:"via,omitzero"`
	// Inode shows a folder that another has taken the place of, which no change time below it does.
	Inode uint64 `json:"inode"`
	// Packages is the hash of one of the receipt's package lists.
	Packages string `json:"packages,omitzero"`
}

// A Cache holds code that qualify compiled, outside any check, from other parts of the view.
type Cache struct {
	Path Name `json:"path"`
	// Holds says what kind of code that is.
	Holds string `json:"holds"`
}

// A PackageList is what the system or a tool had installed. Views name it by its hash.
type PackageList struct {
	SHA256   string    `json:"sha256"`
	Packages []Package `json:"packages"`
}

// A Package is one installed package. Type is that of a package URL, such as "deb" or "pypi".
type Package struct {
	Type    string `json:"type"`
	Name    string `json:"name"`
	Version string `json:"version"`
	Arch    string `json:"arch,omitzero"`
}

// Packages returns the list with this hash.
func (r *Receipt) Packages(sha256 string) []Package {
	for _, list := range r.PackageLists {
		if list.SHA256 == sha256 {
			return list.Packages
		}
	}
	return nil
}

// A HiddenPath is something outside its view that a check seems to have needed.
type HiddenPath struct {
	Path Name `json:"path"`
	// Key is the key of the manifest that would show it, with this Value; "produces" if a check should build it.
	Key   string `json:"key"`
	Value Name   `json:"value"`
	// NeedsHome says that the check looked for it below its own, empty HOME.
	NeedsHome bool `json:"needs_home,omitzero"`
}
