# shellcheck shell=bash
# What an auditor has in place of qualify, and what shows its reports.
apt_install openssh-client zip unzip chromium cmark-gfm
