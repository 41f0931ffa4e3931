# A persistent flow that calls an unreliable web service, which it starts itself on loopback. It lists the sources
# in each field, and fetches a picture and a spectrum of each. A refused request is tried again, behind a circuit
# breaker. Field 99 does not exist, so it is dropped and counted.
#
#   skerry run examples/flaky-service.yaml
#   skerry rerun flaky-service -p replay=1/fit:0 -p failures=1   # fits again, from the spectra that run 1 fetched
apiVersion: skerry.dev/v1alpha1
kind: ProcessingBlock
metadata:
  name: flaky-service
spec:
  parameters:
    fields: [0, 1, 2, 99, 3, 4]
    failures: 0.3  # the share of requests that the service refuses
    replay: ""
  stages:
    - name: look-up
      engine: {kind: stream}
      python: skerry_radio.cross_match:look_up
      with:
        fields: ${{ parameters.fields }}
        failures: ${{ parameters.failures }}
        replay: ${{ parameters.replay }}
      outputs:
        sources: {product: true}
