#!/bin/sh
# usage: job.sh RUN T_HEATER NU [slow]     One run, as a cluster job would launch it.
set -e
./prepare.sh "$@"
cd "jobs/$1"
steer run ../.. --set T_heater="$2" --set nu="$3" -- buoyantBoussinesqPimpleFoam > log.solver
