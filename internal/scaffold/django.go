package scaffold

import "regexp"

var djangoSettings = regexp.MustCompile(`(?:--settings[= ]|DJANGO_SETTINGS_MODULE\W+)([\w.]+)`)

func (py *pythonProject) usesDjango() bool { return py.mentions(unittestFiles, "django.test") }

// djangoCommand returns the arguments of unittest_report.py that start Django's own runner, which makes the database.
// It is nil if the tests don't use Django, or if nothing names their settings.
func (py *pythonProject) djangoCommand() []string {
	if !py.usesDjango() {
		return nil
	}
	if py.exists(py.root, "manage.py") {
		return []string{"manage.py", "test"}
	}
	if match := djangoSettings.FindStringSubmatch(py.readAll("tox.ini", "Makefile", "runtests.py", "pyproject.toml")); match != nil {
		return []string{"django", "test", "--settings=" + match[1]}
	}
	return nil
}
