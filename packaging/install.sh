#!/bin/sh
# Usage: install.sh INSTALL_DIRECTORY
# Install Galegrid offline from the wheels/ directory next to this script. Run it again to upgrade.
set -eu
install_directory=${1:?Specify the installation directory, such as /opt/galegrid}
wheel_directory=$(dirname "$0")/wheels
"${PYTHON:-python3.14}" -m venv "$install_directory"
# A bundle that was extracted over an older one has two versions of a package, so pip selects one.
# The host's pip configuration is ignored, because it may name other wheels.
PIP_CONFIG_FILE=/dev/null "$install_directory/bin/python" -m pip --isolated install --quiet \
    --no-index --find-links "$wheel_directory" --force-reinstall galegrid
echo "Installed. Start it with: $install_directory/bin/galegrid serve"
