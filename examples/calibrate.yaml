# Global calibration over Data Queues. Two sub-band engines stream visibilities to an MPI solver,
# and get antenna gains back. For a simulation, `report` measures them against the true gains.
#
#   skerry run examples/calibrate.yaml
#   skerry run examples/calibrate.yaml -p observation=calibrator.ms -p seconds=600 -p channels=16
apiVersion: skerry.dev/v1alpha1
kind: ProcessingBlock
metadata:
  name: calibrate
spec:
  parameters:
    observation: ""  # of a point source at the phase centre; with none, a sky and gains are simulated
    field: ""
    column: DATA
    ignore_unapplied: false  # true reads it even if it has calibration tables or flag commands still to apply
    flux: 1.0        # of that point source, in Jy
    seconds: 86400   # one solution holds for this long
    channels: 8      # and for this many channels
    seed: 1          # of the simulated gains and noise
  queues:
    visibilities: {delivery: shared, partitions: 4}  # each message goes to one rank
    gains: {delivery: broadcast}
  stages:
    - name: simulate
      when: "parameters.observation == ''"
      python: skerry_radio.simulate:observation
      with: {gains: true, seed: "${{ parameters.seed }}"}
      outputs:
        observation: {}
        truth: {}

    - name: split
      python: skerry_radio.split:by_band
      with:
        bands: 2
        field: ${{ parameters.field }}
        column: ${{ parameters.column }}
        ignore_unapplied: ${{ parameters.ignore_unapplied }}
      inputs:
        observation: {url: "${{ parameters.observation }}", optional: true}
        simulation: {from: simulate.observation, optional: true}
      outputs:
        bands: {}

    - name: band
      forEach: range(stages.split.result.bands)
      python: skerry_radio.streaming:sub_band
      with:
        flux: ${{ parameters.flux }}
        seconds: ${{ parameters.seconds }}
        channels: ${{ parameters.channels }}
      inputs:
        band: {from: split.bands, select: "${{ index }}"}
        truth: {from: simulate.truth, optional: true}
      publishes: [visibilities]
      subscribes: [gains]
      outputs:
        gains: {}

    - name: solve
      after: [split]
      engine: {kind: mpi, ranks: 4, ranksPerPod: 2}
      python: skerry_radio.streaming:solve
      subscribes: [visibilities]
      publishes: [gains]

    - name: report
      python: skerry_radio.streaming:report
      inputs:
        gains: {from: band.gains}
        truth: {from: simulate.truth, optional: true}
      outputs:
        gains: {product: true}
