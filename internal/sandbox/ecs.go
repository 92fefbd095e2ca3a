package sandbox

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

func init() {
	register("ecs", service{protocol: jsonProtocol{}})
	handle("ecs", "ListClusters", (*Sandbox).listClusters)
	handle("ecs", "ListServices", (*Sandbox).listServices)
	handle("ecs", "DescribeServices", (*Sandbox).describeServices)
	handle("ecs", "DescribeTaskDefinition", (*Sandbox).describeTaskDefinition)
}

// ServiceOptions describe an ECS service with one container, which has the service's name.
type ServiceOptions struct {
	// Cluster is "main" unless set.
	Cluster     string
	Environment map[string]string
	Command     []string
	// LogGroup is named, and not created. Its streams begin with "ecs/NAME/".
	LogGroup string
}

type ecsService struct {
	ServiceOptions
	name, arn, clusterARN, taskARN string
}

// CreateService lists an ECS service in the default account and region, and returns the name
// of its task's log stream. It runs nothing: Queue.Consume does that.
func (sb *Sandbox) CreateService(name string, options ServiceOptions) (stream string) {
	defer sb.lock()()
	cluster := cmp.Or(options.Cluster, "main")
	arn := func(resource string) string { return makeARN("ecs", Region, Account, resource) }
	sb.ecsServices = append(sb.ecsServices, &ecsService{options, name, arn("service/" + cluster + "/" + name), arn("cluster/" + cluster), arn("task-definition/" + name + ":1")})
	return "ecs/" + name + "/" + strings.ReplaceAll(sb.newID(), "-", "")
}

type ecsInput struct {
	Cluster, TaskDefinition, NextToken string
	Services                           []string
	MaxResults                         int
}

// object is a JSON object of an answer.
type object = map[string]any

func (sb *Sandbox) listARNs(key string, in *ecsInput, pageSize int, arnOf func(*ecsService) string) (object, error) {
	arns := map[string]bool{}
	for _, s := range sb.ecsServices {
		arns[arnOf(s)] = true
	}
	delete(arns, "")
	found, next, err := page(sb, slices.Sorted(maps.Keys(arns)), in.NextToken, min(cmp.Or(in.MaxResults, pageSize), 100))
	if next == "" {
		return object{key: found}, err
	}
	return object{key: found, "nextToken": next}, err
}

func (sb *Sandbox) listClusters(c *call, in *ecsInput) (object, error) {
	return sb.listARNs("clusterArns", in, 100, func(s *ecsService) string {
		if c.Region != Region || c.Account != Account {
			return ""
		}
		return s.clusterARN
	})
}

func (sb *Sandbox) listServices(_ *call, in *ecsInput) (object, error) {
	return sb.listARNs("serviceArns", in, 10, func(s *ecsService) string {
		if s.clusterARN != in.Cluster {
			return ""
		}
		return s.arn
	})
}

func (sb *Sandbox) describeServices(_ *call, in *ecsInput) (object, error) {
	if len(in.Services) == 0 || len(in.Services) > 10 {
		return nil, errorf(400, "InvalidParameterException", "Name 1 to 10 services.")
	}
	var rows []object
	for _, s := range sb.ecsServices {
		if s.clusterARN == in.Cluster && slices.Contains(in.Services, s.arn) {
			rows = append(rows, object{"serviceName": s.name, "serviceArn": s.arn, "taskDefinition": s.taskARN})
		}
	}
	return object{"services": rows}, nil
}

func (sb *Sandbox) describeTaskDefinition(_ *call, in *ecsInput) (object, error) {
	s := find(sb.ecsServices, func(s *ecsService) bool { return s.taskARN == in.TaskDefinition })
	if s == nil {
		return nil, errorf(400, "ClientException", "Unable to describe task definition.")
	}
	var environment []object
	for _, name := range slices.Sorted(maps.Keys(s.Environment)) {
		environment = append(environment, object{"name": name, "value": s.Environment[name]})
	}
	container := object{"name": s.name, "environment": environment, "command": s.Command}
	if s.LogGroup != "" {
		container["logConfiguration"] = object{
			"logDriver": "awslogs", "options": object{"awslogs-group": s.LogGroup, "awslogs-region": Region, "awslogs-stream-prefix": "ecs"},
		}
	}
	return object{"taskDefinition": object{"taskDefinitionArn": s.taskARN, "containerDefinitions": []object{container}}}, nil
}
