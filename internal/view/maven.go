package view

import (
	"encoding/xml"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"
)

// An artifact is a Maven project's name, without its version.
type artifact struct {
	Group string `xml:"groupId"`
	Name  string `xml:"artifactId"`
}

// readPOM leaves it to Maven to report a broken file.
func readPOM(path string) (own, parent artifact) {
	file, err := os.Open(path)
	if err != nil {
		return own, parent
	}
	defer file.Close()
	var pom struct {
		artifact
		Parent artifact `xml:"parent"`
	}
	decoder := xml.NewDecoder(file)
	decoder.CharsetReader = charset.NewReaderLabel
	decoder.Entity = xml.HTMLEntity
	_ = decoder.Decode(&pom)
	if pom.Group == "" {
		pom.Group = pom.Parent.Group
	}
	return pom.artifact, pom.Parent
}

// trackedArtifacts are those that the sources define.
func (p *Planner) trackedArtifacts() (all []artifact) {
	for _, file := range p.sources.Tracked {
		// Below src lie the projects that tests work on, which may be anybody's.
		if strings.HasSuffix(file.Name, "/pom.xml") && !strings.Contains(strings.TrimPrefix(file.Name, p.treeOf(file.Name).Top), "/src/") {
			own, _ := readPOM(file.Name)
			all = append(all, own)
		}
	}
	return all
}

// fromNoRepository is how Maven notes a file that was installed, and not downloaded.
var fromNoRepository = regexp.MustCompile(`(?m)>=\r?$`)

// hideOldInstalls hides what "mvn install" has left of the sources' modules in a local repository, former modules
// included. Maven would take it for a module that the build has lost, or whose version has moved on.
func (v *View) hideOldInstalls() {
	own := v.planner.artifacts
	groups := map[string]bool{}
	for _, a := range own {
		groups[strings.ReplaceAll(a.Group, ".", "/")] = true
	}
	for tool := range v.shown {
		for group := range groups {
			for _, folder := range []string{"repository/" + group, group} {
				notes, _ := fs.Glob(os.DirFS(tool), folder+"/*/*/_remote.repositories")
				for _, note := range notes {
					version := filepath.Join(tool, note, "..")
					if !v.shown[version] && isInstallOf(version, own) {
						v.oldInstalls = append(v.oldInstalls, version)
					}
				}
			}
		}
	}
}

// isInstallOf reports whether a version's folder was installed from one of these projects, or from a module of one.
func isInstallOf(version string, own []artifact) bool {
	note, _ := os.ReadFile(version + "/_remote.repositories")
	installed, parent := readPOM(version + "/" + filepath.Base(filepath.Dir(version)) + "-" + filepath.Base(version) + ".pom")
	return fromNoRepository.Match(note) && (slices.Contains(own, installed) || slices.Contains(own, parent))
}
