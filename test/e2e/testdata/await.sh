#!/bin/sh
# Returns once /tmp/finish exists.
until [ -e /tmp/finish ]; do
  sleep 0.2
done
