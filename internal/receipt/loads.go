package receipt

import "strings"

// Loads is the code that a check was seen to load, and its environment.
type Loads struct {
	// LoadObservation is absent if nothing suggests that the check runs Python or Node.
	LoadObservation string `json:"load_observation,omitzero"`
	// Loaded files lie outside the receipt's folder.
	Loaded      []Module     `json:"loaded"`
	Environment *Environment `json:"environment,omitzero"`
	// LoadsOpened are the entries of the check's "loads" that name a tracked file, or a folder with one, that was opened.
	LoadsOpened []string `json:"loads_opened,omitzero"`
	// ShadowingLibraries lay on LD_LIBRARY_PATH or were linked statically, with the name of a library that the run built and with other bytes.
	ShadowingLibraries []Name `json:"shadowing_libraries,omitzero"`
	// ShadowedProgram is a pinned one whose name leads to other bytes on the check's PATH.
	ShadowedProgram Name `json:"shadowed_program,omitzero"`
	// Unlocked are the loaded packages whose version a lock file, a pin or package.json rules out.
	Unlocked []Forbidden `json:"unlocked_packages,omitzero"`
	// BrokenRequirements are the files of its project from which no tool would install.
	BrokenRequirements []BrokenFile `json:"broken_requirements,omitzero"`
	// Undeclared are the installed packages that its code always imports, and that no declared requirement brings along.
	Undeclared []Undeclared `json:"undeclared_packages,omitzero"`
	// StaleInstallations of a pinned Python project gave it something that the revision doesn't.
	StaleInstallations []StaleInstallation `json:"stale_installations,omitzero"`
	// Altered are the loaded files of Python packages that were edited after their installation.
	Altered []Name `json:"altered_files,omitzero"`
	// Omissions were seen inside a test runner.
	Omissions []Omission `json:"omissions,omitzero"`
}

// The values of LoadObservation: whether any Python or Node process reported what it loaded.
const (
	Observed    = "observed"
	NotObserved = "not_observed"
)

// A Module is a file of code that was loaded, by its real path and with the bytes that it had then.
type Module struct {
	File
	// Name is the dotted name under which Python imported it.
	Name   string `json:"module,omitzero"`
	Origin Origin `json:"origin"`
	// Pinned is the pinned file that a module of OriginCopy or OriginShadow stood in for.
	Pinned Name `json:"in_place_of,omitzero"`
	// DiffersIn is the file that makes a package a shadow, though its __init__.py has the pinned bytes.
	DiffersIn Name `json:"differs_in,omitzero"`
	// Answers are the entries of the check's "loads" that name it.
	Answers []string `json:"answers,omitzero"`
}

// Origin says where a module came from.
type Origin string

// The origins.
const (
	OriginPinned    Origin = "pinned"
	OriginTracked   Origin = "tracked" // outside "paths", with the revision's bytes
	OriginCopy      Origin = "pinned_copy"
	OriginCopyOnly  Origin = "copy_only" // in an installed copy of a pinned package, and not in the revision or its wheel
	OriginInput     Origin = "input"
	OriginProduct   Origin = "product"
	OriginStandard  Origin = "standard_library"
	OriginInstalled Origin = "installed" // or elsewhere on the machine
	OriginGenerated Origin = "generated" // by a check
	OriginShadow    Origin = "shadow"
	OriginEdited    Origin = "edited" // by the check

	// Only the first release let a check see these.
	OriginExcluded  Origin = "excluded"
	OriginUntracked Origin = "untracked"
)

// An Environment is what a check's control_python has installed.
type Environment struct {
	Python string `json:"python"`
	// Distributions are versions by name. Of two with one name, it is the one that Python finds first.
	Distributions map[string]string `json:"distributions"`
	// Conflicts are the requirements of the distributions and of the project that aren't met, in words.
	Conflicts []string `json:"conflicts"`
	// ConflictsUnknown says that none were looked for, as the interpreter has no library that reads requirements.
	ConflictsUnknown bool `json:"conflicts_unknown,omitzero"`
	// Forbidden is what is installed in a version that the project around the check's cwd rules out.
	Forbidden []Forbidden `json:"forbidden,omitzero"`
}

// PythonItself is the name under which an interpreter is forbidden.
const PythonItself = "Python"

// Forbidden is a distribution, or the interpreter, with the requirement that its version doesn't meet.
type Forbidden struct {
	Name        string `json:"name"`
	Version     string `json:"version"`
	Requirement string `json:"requirement"`
	// DeclaredIn is relative to the check's cwd.
	DeclaredIn string `json:"declared_in"`
}

// A BrokenFile lists or locks a project's requirements.
type BrokenFile struct {
	Path Name `json:"path"`
	// Problem continues a sentence that starts with the file.
	Problem string `json:"problem"`
}

// Undeclared is a package, with a file of the project that imports it.
type Undeclared struct {
	Name string `json:"name"`
	// ImportedBy is absent if a command or a tool's configuration named the package.
	ImportedBy Name `json:"imported_by,omitzero"`
}

// A StaleInstallation is a .dist-info or .egg-info folder, with a part that was used and isn't the revision's.
type StaleInstallation struct {
	Path Name `json:"path"`
	// Field is "name", "version" or the group of an entry point, and Value is what the installation has there.
	Field string `json:"field"`
	Value string `json:"value"`
}

// InPackage reports whether a dotted Python name is pkg, or lies below it.
func InPackage(name, pkg string) bool { return name == pkg || strings.HasPrefix(name, pkg+".") }

// ModuleStem is a Python file's path without the ending that an import leaves out.
func ModuleStem(file string) string {
	return strings.TrimSuffix(strings.TrimSuffix(file, ".py"), "/__init__")
}
