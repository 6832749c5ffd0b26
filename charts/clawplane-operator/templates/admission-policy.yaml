{{- /* The operator cannot see who made a self-configuration request, so the API server checks that. */}}
{{- with include "operator.policyApi" . }}
{{- $name := print (include "operator.fullname" $) "-own-instance" }}
apiVersion: {{ . }}
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "operator.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [openclaw.rocks]
        apiVersions: [v1alpha1]
        resources: [openclawselfconfigs]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: by-a-service-account
      expression: request.userInfo.username.startsWith('system:serviceaccount:')
    - name: asks-for-something-new
      expression: has(object.spec) && (oldObject == null || !has(oldObject.spec) || object.spec != oldObject.spec)
  {{- /* One expression can afford only two authorizer calls, so each has a variable, which is evaluated on use. */}}
  variables:
    - name: instance
      expression: object.spec.instanceRef
    - name: accountPrefix
      expression: "'system:serviceaccount:' + request.namespace + ':'"
    - name: mayPatchIt
      expression: >-
        authorizer.group('openclaw.rocks').resource('openclawinstances').namespace(request.namespace)
        .name(variables.instance).check('patch').allowed()
    {{- /* An agent's account can be renamed, but its Role always grants `get` on its own instance by name. */}}
    - name: mayGetIt
      expression: >-
        authorizer.group('openclaw.rocks').resource('openclawinstances').namespace(request.namespace)
        .name(variables.instance).check('get').allowed()
    - name: mayGetAny
      expression: >-
        authorizer.group('openclaw.rocks').resource('openclawinstances').namespace(request.namespace)
        .check('get').allowed()
  validations:
    - expression: >-
        request.userInfo.username == variables.accountPrefix + variables.instance
        || variables.mayPatchIt
        || (request.userInfo.username.startsWith(variables.accountPrefix) && variables.mayGetIt && !variables.mayGetAny)
      reason: Forbidden
      message: An agent may configure only its own instance. Set spec.instanceRef to that instance's name.
      messageExpression: >-
        'An agent may configure only its own instance, and ' + request.userInfo.username
        + ' is not known as the account of "' + variables.instance + '". Correct spec.instanceRef.'
        + ' An account that may read every instance must also bear the name of its own, or be allowed to patch it.'
---
apiVersion: {{ . }}
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "operator.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  {{- with include "operator.namespaces" $ }}
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ splitList "," . | toJson }}}
  {{- end }}
{{- end }}
