# From visibilities to a restored image: flag, calibrate if the data needs it, then clean until converged.
#
#   skerry run examples/imaging.yaml
#   skerry run examples/imaging.yaml -p observation=m87.uvfits -p size=256 -p cell=0.2mas
apiVersion: skerry.dev/v1alpha1
kind: ProcessingBlock
metadata:
  name: imaging
spec:
  parameters:
    observation: ""  # UVFITS or a Measurement Set, packed or not; with none, a sky is simulated
    field: ""        # its name or number, if the observation has several
    column: DATA     # of a Measurement Set
    ignore_unapplied: false  # true reads it even if it has calibration tables or flag commands still to apply
    size: 256
    cell: auto       # or an angle with its unit
    bands: 2
    calibrate: auto  # or always, or never
    flux: 1.0        # in Jy, of the point source that calibration assumes
    seconds: 600     # one gain solution holds for this long
    channels: 16     # and for this many channels
    threshold: 0.0   # in Jy/beam; cleaning stops here, or at the noise
  stages:
    - name: simulate
      when: "parameters.observation == ''"
      python: skerry_radio.simulate:observation
      with: {interference: 200}
      outputs:
        observation: {}

    - name: split
      python: skerry_radio.split:by_band
      with:
        bands: ${{ parameters.bands }}
        field: ${{ parameters.field }}
        column: ${{ parameters.column }}
        ignore_unapplied: ${{ parameters.ignore_unapplied }}
      inputs:
        observation: {url: "${{ parameters.observation }}", optional: true}
        simulation: {from: simulate.observation, optional: true}
      outputs:
        bands: {}

    - name: flag
      python: skerry_radio.flagging:flag
      with:
        seconds: ${{ parameters.seconds }}
        channels: ${{ parameters.channels }}
      inputs:
        bands: {from: split.bands}
      outputs:
        bands: {}

    - name: calibrate
      # A look-up, so that a misspelt choice fails.
      when: "{'auto': stages.flag.result.needsCalibration, 'always': true, 'never': false}[parameters.calibrate]"
      python: skerry_radio.calibration:on_point_source
      with:
        flux: ${{ parameters.flux }}
        seconds: ${{ parameters.seconds }}
        channels: ${{ parameters.channels }}
      inputs:
        bands: {from: flag.bands}
      outputs:
        gains: {product: true}

    - name: prepare
      join: active  # waits for calibrate only if that runs
      python: skerry_radio.imaging:prepare
      with:
        size: ${{ parameters.size }}
        cell: ${{ parameters.cell }}
      inputs:
        bands: {from: flag.bands}
        gains: {from: calibrate.gains}
      outputs:
        plan: {}

    - name: cycle
      loop: {until: stages.minor.result.converged, maxIterations: 12, onLimit: succeed}  # restore reports which
      stages:
        - name: major
          forEach: range(stages.split.result.bands)
          python: skerry_radio.imaging:residual
          inputs:
            plan: {from: prepare.plan}
            band: {from: flag.bands, select: "${{ index }}"}
            gains: {from: calibrate.gains, optional: true}
            state: {from: minor.state, previous: true}
          outputs:
            sum: {}

        - name: minor
          python: skerry_radio.imaging:deconvolve
          with:
            threshold: ${{ parameters.threshold }}
          inputs:
            plan: {from: prepare.plan}
            sums: {from: major.sum}
            state: {from: minor.state, previous: true}
          outputs:
            state: {}

    - name: restore
      python: skerry_radio.imaging:restore
      inputs:
        plan: {from: prepare.plan}
        state: {from: minor.state}
      outputs:
        image: {product: true}
        model: {product: true}
        residual: {product: true}
