# A program that knows nothing of Skerry, in an image of its own: Debian's WSClean.
#
#   docker build -t localhost/wsclean:3 examples/wsclean    # on a laptop, install wsclean instead
#   skerry run examples/legacy-wsclean.yaml
#   skerry run examples/legacy-wsclean.yaml -p observation=field.ms -p cell=0.4arcsec
apiVersion: skerry.dev/v1alpha1
kind: ProcessingBlock
metadata:
  name: legacy-wsclean
spec:
  parameters:
    observation: ""  # a Measurement Set, packed or not; with none, a sky is simulated
    column: DATA
    size: 256
    cell: 2arcsec
    iterations: 5000
    image: localhost/wsclean:3
  stages:
    - name: simulate
      when: "parameters.observation == ''"
      python: skerry_radio.simulate:observation
      outputs:
        observation: {}

    - name: unpack
      python: skerry_radio.split:unpack
      inputs:
        observation: {url: "${{ parameters.observation }}", optional: true}
        simulation: {from: simulate.observation, optional: true}
      outputs:
        ms: {}

    - name: wsclean
      image: ${{ parameters.image }}
      env: {OPENBLAS_NUM_THREADS: "1"}  # WSClean refuses to start beside a threaded OpenBLAS
      command: [
        wsclean,
        -size, "${{ parameters.size }}", "${{ parameters.size }}",
        -scale, "${{ parameters.cell }}",
        -data-column, "${{ parameters.column }}",
        -niter, "${{ parameters.iterations }}",
        -mgain, "0.8",
        -auto-threshold, "3",
        -weight, natural,
        -use-wgridder,
        -temp-dir, scratch,
        -name, out/images/wsclean,
        out/ms/observation.ms,
      ]
      inputs:
        ms: {from: unpack.ms}
      outputs:
        ms: {copyOf: ms}  # WSClean writes its model into the set, and inputs are read-only
        images: {product: true}
