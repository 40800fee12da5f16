#!/bin/sh
# Fails on a line that is not `key = value`.
! grep -vx '[a-z]* = [a-z0-9]*' ./*.conf
