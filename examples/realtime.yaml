# Real-time processing. An observation is played over SPEAD while a TANGO device gives the telescope's state. The
# receiver stores and publishes both, and the published copy is flagged and calibrated live. When the stream has ended,
# a batch block images what was stored.
#
#   skerry run examples/realtime.yaml
#   skerry run examples/realtime.yaml -p observation=m87.uvfits -p size=256 -p cell=0.2mas
#   skerry queue tail quality
apiVersion: skerry.dev/v1alpha1
kind: ProcessingBlock
metadata:
  name: realtime
spec:
  type: realtime
  parameters:
    observation: ""  # UVFITS or a Measurement Set, packed or not; with none, a sky is simulated
    field: ""        # its name or number, if the observation has several
    column: DATA     # of a Measurement Set
    ignore_unapplied: false  # true reads it even if it has calibration tables or flag commands still to apply
    rate: 16.0       # Mbit/s
    seconds: 7200    # of the observation, for each live solution
    idle: 120        # seconds of silence that end the stream
  queues:
    raw: {overflow: drop}  # a slow subscriber skips ahead, and never holds up reception
    flagged: {overflow: drop}
    quality: {overflow: drop, global: true}
  stages:
    - name: simulate
      when: "parameters.observation == ''"
      python: skerry_radio.simulate:observation
      with: {interference: 20}
      outputs:
        observation: {}
        truth: {}

    - name: telescope
      python: skerry_radio.receive.telescope:serve
      with: {idle: "${{ parameters.idle }}"}
      ports:
        tango: {protocol: TCP}

    - name: receive
      python: skerry_radio.receive.receiver:receive
      with:
        tango:
          - tango://${{ stages.telescope.addresses.tango }}/skerry/telescope/1/pointing#dbase=no
          - tango://${{ stages.telescope.addresses.tango }}/skerry/telescope/1/antennas#dbase=no
        queue: raw
        idle: ${{ parameters.idle }}
      ports:
        data: {protocol: UDP}
      publishes: [raw]
      outputs:
        stream: {keep: true, product: true}
      supervision:  # whatever ends the receiver, the rest of the observation is still worth having
        backoff: 0s
        rules:
          - {exceptions: [BadInput], action: escalate}
          - {causes: [Error, OutOfMemory], action: restart}

    - name: play
      python: skerry_radio.receive.sender:play
      with:
        address: ${{ stages.receive.addresses.data }}
        telescope: ${{ stages.telescope.addresses.tango }}
        rate: ${{ parameters.rate }}
        field: ${{ parameters.field }}
        column: ${{ parameters.column }}
        ignore_unapplied: ${{ parameters.ignore_unapplied }}
      inputs:
        observation: {url: "${{ parameters.observation }}", optional: true}
        simulation: {from: simulate.observation, optional: true}

    - name: flag
      python: skerry_radio.live:flag
      with: {seconds: "${{ parameters.seconds }}"}
      subscribes: [raw]
      publishes: [flagged]

    - name: calibrate
      python: skerry_radio.live:calibrate
      inputs:
        truth: {from: simulate.truth, optional: true}
      subscribes: [flagged]
      publishes: [quality]
      outputs:
        quality: {keep: true, product: true}
---
apiVersion: skerry.dev/v1alpha1
kind: ProcessingBlock
metadata:
  name: realtime-image
spec:
  parameters:
    size: 256
    cell: auto  # or an angle with its unit
  stages:
    - name: split
      python: skerry_radio.split:by_band
      inputs:
        observation: {from: realtime/receive.stream}
      outputs:
        bands: {}

    - name: grid
      engine: {kind: dask, workers: 1}
      python: skerry_radio.dirty:grid
      with:
        size: ${{ parameters.size }}
        cell: ${{ parameters.cell }}
      inputs:
        bands: {from: split.bands}
      outputs:
        sum: {}

    - name: image
      python: skerry_radio.dirty:write
      inputs:
        sum: {from: grid.sum}
      outputs:
        dirty: {product: true}
