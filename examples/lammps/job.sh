#!/bin/sh
# usage: job.sh RUN RHO TQ     One run in jobs/RUN, as a cluster job would launch it.
set -e
mkdir -p "jobs/$1"
cd "jobs/$1"
seed=$(($(echo "$1" | cksum | cut -d " " -f 1) % 900000000 + 1))
steer run ../.. --set rho="$2" --set Tq="$3" -- \
    lmp -in ../../in.quench -var rho "$2" -var Tq "$3" -var seed "$seed" -screen none
