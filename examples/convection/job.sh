#!/bin/sh
# usage: job.sh STUDY RUN X_A Q_A     One run in jobs/RUN, as a cluster job would launch it.
set -e
study=$(cd "$1" && pwd)
mkdir -p "jobs/$2"
cd "jobs/$2"
steer run "$study" --set x_A="$3" --set Q_A="$4" -- \
    steer solve convection --set x_A="$3" --set Q_A="$4" --frames frames --fluent exports
