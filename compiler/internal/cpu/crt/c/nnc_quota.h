// Finds the limit that a container or a service manager has put on this process's processor time.
#ifndef NNC_QUOTA_H
#define NNC_QUOTA_H

#include <stdio.h>
#include <string.h>

// The widths in the formats below are one less.
enum { QUOTA_PATH = 1024 };

static int read_numbers(const char *folder, const char *name, long *first, long *second) {
  char path[2 * QUOTA_PATH + 32];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (!file) return 0;
  int count = fscanf(file, "%ld %ld", first, second);
  fclose(file);
  return count;
}

static double quota_of_group(const char *folder) {
  long quota = 0, period = 0, unused;
  if (read_numbers(folder, "cpu.max", &quota, &period) != 2) {
    read_numbers(folder, "cpu.cfs_quota_us", &quota, &unused);
    read_numbers(folder, "cpu.cfs_period_us", &period, &unused);
  }
  return quota > 0 && period > 0 ? (double)quota / (double)period : 0;
}

static int lists_cpu(char *list) {
  for (char *rest, *item = strtok_r(list, ",", &rest); item; item = strtok_r(NULL, ",", &rest))
    if (strcmp(item, "cpu") == 0) return 1;
  return 0;
}

// Returns the version of cgroups that governs the processor, or 0. Where both are mounted, that is version 1.
static int find_group(const char *memberships, char *group) {
  FILE *file = fopen(memberships, "re");
  if (!file) return 0;
  int version = 0;
  char line[2 * QUOTA_PATH], controllers[QUOTA_PATH], path[QUOTA_PATH];
  while (version != 1 && fgets(line, sizeof line, file)) {
    if (sscanf(line, "0::%1023[^\n]", group) == 1) version = 2;
    if (sscanf(line, "%*d:%1023[^:]:%1023[^\n]", controllers, path) == 2 && lists_cpu(controllers)) {
      strcpy(group, path);
      version = 1;
    }
  }
  fclose(file);
  return version;
}

// The table of mounts writes a space or a backslash as three octal digits.
static void unescape(char *path) {
  char *to = path;
  for (unsigned code; *path; to++) {
    int is_escape = *path == '\\' && strlen(path) >= 4 && sscanf(path + 1, "%3o", &code) == 1;
    *to = is_escape ? (char)code : *path;
    path += is_escape ? 4 : 1;
  }
  *to = 0;
}

// Returns how much of the group's folder is the mount point, or 0 if no mount shows the group.
static size_t find_folder(const char *mounts, int version, const char *group, char *folder) {
  FILE *file = fopen(mounts, "re");
  if (!file) return 0;
  size_t top = 0;
  char line[4 * QUOTA_PATH], root[QUOTA_PATH], type[16], options[QUOTA_PATH];
  while (!top && fgets(line, sizeof line, file)) {
    const char *tail = strstr(line, " - ");
    if (!tail || sscanf(tail, " - %15s %*s %1023s", type, options) != 2) continue;
    if (version == 2 ? strcmp(type, "cgroup2") != 0 : strcmp(type, "cgroup") != 0 || !lists_cpu(options)) continue;
    if (sscanf(line, "%*s %*s %*s %1023s %1023s", root, folder) != 2) continue;
    unescape(root);
    unescape(folder);
    size_t shared = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(group, root, shared) != 0 || (group[shared] != '/' && group[shared] != 0)) continue;
    top = strlen(folder);
    strcat(folder, group + shared);
  }
  fclose(file);
  return top;
}

// The cores' worth of time that the process's group and those above it allow, or 0 if they set no limit.
static double quota_cores(const char *memberships, const char *mounts) {
  char group[QUOTA_PATH], folder[2 * QUOTA_PATH];
  int version = find_group(memberships, group);
  size_t top = version ? find_folder(mounts, version, group, folder) : 0;
  double least = 0;
  while (top) {
    double quota = quota_of_group(folder);
    if (quota > 0 && (least == 0 || quota < least)) least = quota;
    char *last = strrchr(folder + top, '/');
    if (!last) break;
    *last = 0;
  }
  return least;
}

// As Go does, it rounds a quota up, and takes no fewer than two.
static int default_threads(int cores, double quota) {
  if (quota <= 0 || quota >= cores) return cores;
  int threads = (int)quota + ((int)quota < quota);
  if (threads < 2) threads = 2;
  return threads < cores ? threads : cores;
}

#endif
