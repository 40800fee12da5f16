#!/bin/sh
set -eu
# TODO: keep more than one copy
tar -czf backup.tmp data
mv backup.tmp backup.tgz
