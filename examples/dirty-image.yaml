# A naturally weighted Stokes I image of an observation, gridded on Dask.
#
#   skerry run examples/dirty-image.yaml
#   skerry run examples/dirty-image.yaml -p observation=m87.uvfits -p size=256 -p cell=0.2mas
apiVersion: skerry.dev/v1alpha1
kind: ProcessingBlock
metadata:
  name: dirty-image
spec:
  parameters:
    observation: ""  # UVFITS or a Measurement Set, packed or not; with none, a sky is simulated
    field: ""        # its name or number, if the observation has several
    column: DATA     # of a Measurement Set
    ignore_unapplied: false  # true reads it even if it has calibration tables or flag commands still to apply
    size: 256
    cell: auto       # or an angle with its unit
    bands: 4
  stages:
    - name: simulate
      when: "parameters.observation == ''"
      python: skerry_radio.simulate:observation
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

    - name: grid
      engine: {kind: dask, workers: 2}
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
