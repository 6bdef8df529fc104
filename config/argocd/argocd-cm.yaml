# Argo CD health checks for the kinds that Stoker serves. This is a patch, not a whole ConfigMap:
#
#   kubectl -n argocd patch configmap argocd-cm --type merge --patch-file config/argocd/argocd-cm.yaml
#
# The script needs no library that Argo CD keeps closed by default.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.sparkoperator.k8s.io_SparkApplication: &health |
    local status = obj.status or {}

    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready = conditions.Ready or {}

    local function holds(name)
      return conditions[name] ~= nil and conditions[name].status == "True"
    end

    local function health(verdict, condition)
      local words = {}
      for _, key in ipairs({"reason", "message"}) do
        if condition[key] ~= nil and condition[key] ~= "" then
          table.insert(words, condition[key])
        end
      end
      return {status = verdict, message = table.concat(words, ": ")}
    end

    -- Phases and reasons in which something has gone wrong, although Stoker has not given up.
    local troubled = {
      DEGRADED = true, FAILING = true, SUBMISSION_FAILED = true,
      RetryBackoff = true, ExecutorCannotStart = true, ObjectRefused = true, ServerFailed = true,
      ExecutorsWaitingForQuota = true, NoExecutors = true, PodDeletionRefused = true,
      -- The queue's set-up needs fixing.
      InvalidKueueLabel = true, KueueIntegrationEnabled = true, KueueNotInstalled = true,
      LocalQueueNotFound = true, PodsGatedTwice = true, PriorityClassNotFound = true,
      QueueRequired = true, RequestNeverFits = true, WorkloadRefused = true,
      -- A SparkPolicy, or the operator's right to read it, needs fixing.
      PoliciesUnreadable = true, PolicyInvalid = true,
      -- The kubelet cannot start a container.
      CrashLoopBackOff = true, CreateContainerConfigError = true, CreateContainerError = true,
      ErrImageNeverPull = true, ErrImagePull = true, ImagePullBackOff = true, InvalidImageName = true,
      ContainerCannotStart = true, FailedMount = true, RunContainerError = true,
    }

    if status.observedGeneration == nil or status.observedGeneration < (obj.metadata.generation or 0) then
      return health("Progressing", {message = "Waiting for Stoker to act on the latest spec"})
    end

    -- A schedule's runs have a health of their own.
    if obj.kind == "ScheduledSparkApplication" then
      if status.scheduleState == "FailedValidation" then
        return health("Degraded", {message = status.reason})
      elseif obj.spec.suspend then
        return health("Suspended", {message = "The schedule starts no runs"})
      elseif ready.status == "False" then
        return health("Degraded", ready)
      end
      return health("Healthy", {message = status.nextRun and "The next run is at " .. status.nextRun})
    end

    if holds("Failed") then
      return health("Degraded", conditions.Failed)
    elseif holds("Complete") then
      return health("Healthy", conditions.Complete)
    elseif holds("Suspended") then
      return health("Suspended", conditions.Suspended)
    elseif ready.reason == "Deactivated" then
      -- An administrator holds the Workload.
      return health("Suspended", ready)
    elseif troubled[status.phase or ""] or troubled[ready.reason or ""] then
      return health("Degraded", ready)
    elseif holds("Ready") then
      return health("Healthy", ready)
    end
    return health("Progressing", ready)
  resource.customizations.health.sparkoperator.k8s.io_ScheduledSparkApplication: *health
  resource.customizations.health.sparkoperator.k8s.io_SparkConnect: *health
  resource.customizations.health.spark.apache.org_SparkCluster: *health
